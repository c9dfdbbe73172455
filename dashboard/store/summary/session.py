"""A session's whole summary, for its page, the JSON API and the Markdown export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from django.db.models import Exists, OuterRef
from django.template.defaultfilters import pluralize

from dashboard.store.database.states import session_stop_reason
from dashboard.store.models import Backlog, Session, Thread
from dashboard.store.models.sessions import COORDINATOR_MESSAGES
from dashboard.store.sessions.errors import errors_of
from dashboard.store.summary.approvals import MAX_DENIALS, Denial, Waits, denials_of, waits_of
from dashboard.store.summary.delegations import Delegation, delegations_of
from dashboard.store.summary.files import MAX_CHANGES, ChangedFile, files_of
from dashboard.store.summary.quotes import Quote, first_quote
from dashboard.trace.events import OUTCOME_DEFINED, PRIMARY, Category
from dashboard.trace.status import AT_WORK, BUSY, STATE_GROUPS, State, Status, state

_CLOSED = STATE_GROUPS["Ended"]
_ENDINGS = ("session.status_idle", "session.status_terminated", "session.deleted")


@dataclass(frozen=True)
class Summary:
    session: Session
    task: Quote | None
    outcome: State
    ending: Quote | None
    """The event at which it stopped. None while it is at work."""
    last_error: Quote | None
    """Of a session that failed."""
    answer: Quote | None
    delegations: list[Delegation]
    first_error: Quote | None
    failed_call: Quote | None
    """The call whose result is the first error."""
    files: list[ChangedFile]
    denials: list[Denial]
    waits: Waits | None
    gaps: list[str]
    """Sentences on what the log lacks, or the summary leaves out."""

    @property
    def has_ended(self) -> bool:
        return _has_ended(self.session)

    @property
    def outcome_words(self) -> str:
        words, now = self.outcome.words, State(self.session.state)
        return f"{words}, then {now.words.lower()}" if now is not self.outcome and now in _CLOSED else words

    @property
    def answer_name(self) -> str:
        return "Final answer" if self.outcome is State.FINISHED else "Last message"


def summary_of(session: Session, *, exact: bool = False) -> Summary:
    """`exact` leaves the credentials in its messages, errors and paths unmasked."""
    quote = partial(first_quote, exact=exact)
    threads = list(session.threads.defer("raw").order_by("pk"))
    oldest_first = session.events.filter(log=PRIMARY).order_by("position", "pk")
    newest_first = oldest_first.reverse()
    task = quote(oldest_first.filter(category=Category.MESSAGE, type__in=("user.message", OUTCOME_DEFINED)))
    endings = newest_first.filter(category=Category.STATUS, type__in=_ENDINGS)
    outcome = _outcome(session, threads)
    first_error = quote(errors_of(session.pk))
    failed_call = session.events.filter(event_id=first_error.call_id if first_error else "").order_by("is_copy")
    delegations, more_delegations = delegations_of(session, threads, exact=exact)
    files, more_files = files_of(session, exact=exact)
    denials, more_denials = denials_of(session)
    limits = {
        "The log has no task: its start may be missing.": not task,
        f"Only the first {len(delegations)} delegations are listed.": more_delegations,
        f"Only the first {MAX_CHANGES} changes to files are counted.": more_files,
        f"Only the first {MAX_DENIALS} denied calls are listed.": more_denials,
    }
    return Summary(
        session,
        task,
        outcome,
        ending=quote(endings) if _has_ended(session) else None,
        last_error=quote(newest_first.filter(category=Category.ERROR)) if outcome is State.FAILED else None,
        answer=quote(newest_first.filter(COORDINATOR_MESSAGES)),
        delegations=delegations,
        first_error=first_error,
        failed_call=quote(failed_call) if first_error and first_error.call_id else None,
        files=files,
        denials=denials,
        waits=waits_of(session),
        gaps=[*_gaps_in_log(session, threads), *(sentence for sentence, applies in limits.items() if applies)],
    )


def _outcome(session: Session, threads: Sequence[Thread]) -> State:
    """How its last turn ended, which the state of an archived or deleted session no longer tells."""
    stopped = state(Status.IDLE, session_stop_reason(session, threads), waiting=0, archived=False)
    is_hidden = session.state in _CLOSED and stopped not in (State.IDLE, *AT_WORK)
    return stopped if is_hidden else State(session.state)


def _has_ended(session: Session) -> bool:
    return session.state not in (*AT_WORK, State.IDLE) and not _was_saved_in_mid_run(session)


def _was_saved_in_mid_run(session: Session) -> bool:
    return session.imported and (session.status in BUSY or session.stop_reason == "requires_action")


def _gaps_in_log(session: Session, threads: Sequence[Thread]) -> Iterator[str]:
    if not session.imported and session.backlog != Backlog.NOTHING and session.state not in AT_WORK:
        yield "The log has not been read to its end yet."
    if session.missing_pages:
        yield session.get_missing_pages_display()
    elif _was_saved_in_mid_run(session):
        yield "The log was saved before the run ended."
    if any(thread.is_child for thread in threads):
        own_log = session.events.filter(thread_id=OuterRef("thread_id"), log=OuterRef("thread_id"))
        if count := session.threads.filter(~Exists(own_log), is_child=True).count():
            whose = f"{count} subagent{pluralize(count)}"
            yield f"No log is stored for {whose}, so calls, errors and changed files may be missing."
