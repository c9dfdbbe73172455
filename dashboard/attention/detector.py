"""Examines the sessions that have changed, behind ingest. A pass may be repeated, or run by two followers at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from dashboard.attention import decisions, repetition, secrets, states
from dashboard.attention.findings import Finding
from dashboard.attention.reconciling import reconcile
from dashboard.attention.unasked import DenyRules
from dashboard.attention.watch import Watch
from dashboard.rules.ruleset import RuleSet
from dashboard.runtime.grouping import group_by
from dashboard.runtime.outages import is_outage
from dashboard.runtime.tasks import FailureLog
from dashboard.runtime.urgency import giving_way
from dashboard.store.attention import evidence, progress
from dashboard.store.attention.evidence import SessionFacts, StoredItem
from dashboard.store.database.changes import Changes
from dashboard.store.models import AttentionKind, AttentionSettings
from dashboard.store.sync.status import sync_status
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import to_stamp
from dashboard.trace.status import State

MAX_AGE_AT_FIRST_START = timedelta(hours=1)
MAX_AGE = timedelta(days=3)
"""What happened longer ago is history, even if Threadboard was not running at the time."""
MAX_SESSIONS_PER_STEP = 50
CONFIRM_AFTER = timedelta(seconds=10)
"""A lack of events must last this long while we can read the session, since its logs may be about to arrive."""
SAVE_EVERY = timedelta(seconds=30)

_LACK_OF_EVENTS = (AttentionKind.SILENT, AttentionKind.BLOCKED)
_ONGOING = (*_LACK_OF_EVENTS, AttentionKind.REPEATING)
"""These are about now, even if they began before the first start."""
_CLEARED_HERE = (*_ONGOING, AttentionKind.SPENDING, AttentionKind.FAILED, AttentionKind.OUT_OF_BUDGET)

Stored = Mapping[str, Sequence[StoredItem]]


def history_ends_at(settings: AttentionSettings, now: datetime) -> datetime:
    """What happened before this raises no item."""
    return max(settings.watching_since - MAX_AGE_AT_FIRST_START, now - MAX_AGE)


class Detector:
    """Takes the sessions that this follower has the lease on, and those that nobody has."""

    def __init__(self, follower: str) -> None:
        self._follower = follower
        self._watches: dict[str, Watch] = {}
        self._unconfirmed: dict[str, datetime] = {}
        self._saved_at: datetime | None = None
        self._settings: AttentionSettings | None = None
        self._failures = FailureLog("Examining a session")

    def steps(self) -> Iterator[None]:
        """One pass. It yields after each short step, so that other work can run."""
        now, settings = timezone.now(), self._load_settings()
        oldest = history_ends_at(settings, now)
        is_save_due = self._saved_at is None or now - self._saved_at >= SAVE_EVERY
        late = progress.unexamined(oldest) if is_save_due else []
        sessions = evidence.sessions_to_examine(self._follower, now, also=late)
        self._start_watching(sessions)
        stored = group_by(evidence.uncleared_items(sessions, _CLEARED_HERE), lambda item: item.session_id)
        changed = [each for each in sessions.values() if self._has_changed(each)]
        rules = DenyRules(RuleSet.in_force().rules if changed else ())
        for start in range(0, len(changed), MAX_SESSIONS_PER_STEP):
            yield
            some = changed[start : start + MAX_SESSIONS_PER_STEP]
            yield from secrets.examine(self._changes(some), to_stamp(oldest), to_stamp(now))
            self._examine(some, stored, settings, rules, to_stamp(oldest))
        yield

        keys = {item.key for items in stored.values() for item in items}
        found = list(self._findings(sessions, stored, settings, to_stamp(now)))
        new = [each for each in found if each.key not in keys]
        recent = [each for each in new if each.stamp >= to_stamp(now - MAX_AGE if each.kind in _ONGOING else oldest)]
        reconcile([*(each for each in found if each.key in keys), *self._confirmed(recent, sessions, now)], keys)
        if is_save_due:
            yield
            self._save(sessions)
            self._saved_at = now

    def _load_settings(self) -> AttentionSettings:
        settings = AttentionSettings.get() if self._settings else progress.start_watching()
        if self._settings and settings.changed_at != self._settings.changed_at:
            for watch in self._watches.values():
                watch.findings = None
        self._settings = settings
        return settings

    def _start_watching(self, sessions: Mapping[str, SessionFacts]) -> None:
        if new := sessions.keys() - self._watches.keys():
            self._watches |= {session_id: Watch(session_id) for session_id in new}
            for session_id, change, costs in progress.load(new):
                self._watches[session_id] = Watch(session_id, change, change, costs)

    def _has_changed(self, session: SessionFacts) -> bool:
        watch = self._watches[session.id]
        return watch.change != session.change or watch.findings is None

    def _changes(self, sessions: Sequence[SessionFacts]) -> Changes:
        return {each.id: (self._watches[each.id].change, each.change) for each in sessions}

    def _examine(
        self,
        sessions: Sequence[SessionFacts],
        stored: Stored,
        settings: AttentionSettings,
        rules: DenyRules,
        oldest: int,
    ) -> None:
        changes = self._changes(sessions)
        lasting = [decisions.expired(request) for request in evidence.expired_requests(changes)]
        calls: defaultdict[str, defaultdict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        for row in giving_way(evidence.new_calls(changes, oldest)):
            call = decode(row.raw)
            calls[row.session_id][row.thread_id].append((row.position, repetition.call_hash(call)))
            if unasked := rules.finding(row, call):
                lasting.append(unasked)
        reconcile([each for each in lasting if each.stamp >= oldest], ())

        failed_threads = evidence.failed_threads(changes)
        for session in sessions:
            watch = self._watches[session.id]
            findings: list[Finding] = []
            try:
                findings += _failures(session, failed_threads.get(session.id, ()))
                for thread_id, new in calls.get(session.id, {}).items():
                    watch.note_calls(thread_id, new, settings.repeats)
                if not session.has_ended:
                    findings += watch.repeating(session, stored.get(session.id, ()), settings.repeats)
            except Exception as error:
                if is_outage(error):
                    raise
                self._failures.add(error)  # An agent writes the events, and none may stop detection elsewhere.
            watch.change, watch.findings = session.change, findings

    def _findings(
        self, sessions: Mapping[str, SessionFacts], stored: Stored, settings: AttentionSettings, now: int
    ) -> Iterator[Finding]:
        for session in sessions.values():
            watch = self._watches[session.id]
            yield from watch.findings or ()
            if not session.newest_stamp:  # Until its log is read, nothing says when it spent or stopped.
                continue
            yield from states.of_session(session, settings, now)
            if found := watch.overspending(session, stored.get(session.id, ()), settings.spending_cents_per_hour, now):
                yield found

    def _confirmed(self, new: Sequence[Finding], sessions: Mapping[str, SessionFacts], now: datetime) -> list[Finding]:
        lacking = [each for each in new if _is_lack(each) and sessions[each.session_id].is_read]
        if lacking and sync_status().problem:
            lacking = []
        self._unconfirmed = {each.key: self._unconfirmed.get(each.key, now) for each in lacking}
        confirmed = [each for each in lacking if now - self._unconfirmed[each.key] >= CONFIRM_AFTER]
        return [*confirmed, *(each for each in new if not _is_lack(each))]

    def _save(self, current: Mapping[str, SessionFacts]) -> None:
        """After a crash, what was examined since the last save is examined again."""
        unsaved = [watch for watch in self._watches.values() if watch.change != watch.saved_change]
        progress.save([(watch.session_id, watch.change, watch.costs) for watch in unsaved])
        for watch in unsaved:
            watch.saved_change = watch.change
        self._watches = {session_id: self._watches[session_id] for session_id in current}


def _is_lack(finding: Finding) -> bool:
    return finding.kind in _LACK_OF_EVENTS


def _failures(session: SessionFacts, threads: Sequence[tuple[str, str, int]]) -> Iterator[Finding]:
    """A session that failed as a whole is one item, however many of its subagents failed with it."""
    if session.state == State.FAILED:
        threads = [(PRIMARY, "", session.stop_stamp)]
    elif session.state in (State.ARCHIVED, State.DELETED):
        return
    for thread_id, agent_name, stamp in threads:
        events = evidence.errors_and_statuses(session.id, thread_id, stamp)
        yield states.failure(session.id, thread_id, agent_name, stamp, events)
