"""The mirror of the API's sessions, threads and logs.

A field that ends in `_stamp`, like an event's `position`, holds microseconds on the API's clock.
"""

from datetime import UTC, datetime, timedelta
from functools import cached_property

from django.db import models
from django.db.models.functions import Coalesce, Greatest

from dashboard.runtime.masks import masked
from dashboard.store.models.fields import StorableTextField
from dashboard.trace import events
from dashboard.trace.context import Context
from dashboard.trace.decoding import decode
from dashboard.trace.fields import Json, encode, from_stamp, label
from dashboard.trace.secrets import mask
from dashboard.trace.status import State, Status

MAX_KEPT_INTERRUPTS = 20
EVENTS_AT_ONCE = 4
"""The chunk size for iterating over events with their JSON, since each can take 16 MiB."""
MAX_SHORT_LENGTH = 50_000
"""Of an event's JSON that may be held together with hundreds of others."""
RECENT = timedelta(minutes=10)
REBUILD = -1
"""As a session's `derived_change`, it asks for everything to be derived again from its events."""
HAS_UNDERIVED_CHANGES = models.Q(derived_change__lt=models.F("change"))
LAST_ACTIVITY = Greatest("active_at", Coalesce("woke_at", "active_at"))
"""A session can wake while its `updated_at` stands still."""
FILE_CALLS = models.Q(tool_name="write") | models.Q(tool_name="edit")
TASKS = models.Q(type="user.message") | models.Q(type=events.OUTCOME_DEFINED)
COORDINATOR_MESSAGES = models.Q(type="agent.message", log=events.PRIMARY)


def _raw() -> StorableTextField:
    return StorableTextField(default="{}", help_text="As the API last sent it, in ASCII-escaped JSON.")


class Mirrored(models.Model):
    """A row that holds API JSON. Subclasses declare `raw` last: SQLite reads through it to reach later columns."""

    raw: StorableTextField
    change = models.BigIntegerField(default=0, help_text="The session's change number when this row last changed.")

    class Meta:
        abstract = True

    @cached_property
    def exact(self) -> Json:
        return decode(self.raw)

    @cached_property
    def data(self) -> Json:
        """With credentials masked. What is stored, compared or sent again needs `exact`."""
        return mask(self.exact)


class SessionOrThread(Mirrored):
    """What a session and a thread have in common."""

    agent_name = StorableTextField(default="")
    status = StorableTextField(default=Status.IDLE)
    state = StorableTextField(default=State.IDLE)
    waiting = models.IntegerField(default=0, help_text="Open requests in the inbox.")
    cost_cents = models.BigIntegerField(default=0)
    created_at = models.DateTimeField()
    archived_at = models.DateTimeField(null=True)

    reported_status = StorableTextField(default=Status.IDLE, help_text="The API's last word, which `status` corrects.")
    status_stamp = models.BigIntegerField(default=0)
    status_heard_at = models.DateTimeField(null=True, help_text="When an event last reported the status.")
    stop_reason = StorableTextField(default="")
    stop_stamp = models.BigIntegerField(default=0)
    resumed_stamp = models.BigIntegerField(db_default=0, default=0, help_text="When it last began to run.")

    class Meta:
        abstract = True

    @property
    def state_words(self) -> str:
        return State(self.state).words


class Backlog(models.IntegerChoices):
    """What is left to read of a session. The highest goes first: only an unread open log can hide a request."""

    NOTHING = 0
    THREADS = 1
    ENDED_LOG = 2
    OPEN_LOG = 3


class MissingPages(models.TextChoices):
    LATER = "later", "Later pages of this log are missing from the import, so the session may have gone on."
    EARLIER = "earlier", "Earlier pages of this log are missing from the import, so it does not show the start."


def _after(field: str, since: datetime) -> models.Q:
    """With an upper bound, SQLite takes the field's index instead of reading every session."""
    return models.Q(**{f"{field}__gt": since, f"{field}__lt": datetime(9999, 1, 1, tzinfo=UTC)})


class Session(SessionOrThread):
    id = StorableTextField(primary_key=True)
    title = StorableTextField(default="", help_text="With credentials masked, since it is searched.")
    exact_title = StorableTextField(db_default="", default="", help_text="Empty unless it differs from `title`.")
    title_stamp = models.BigIntegerField(default=0)
    first_message = StorableTextField(db_default="", default="", help_text="Its start, which stands in for a title.")
    first_message_stamp = models.BigIntegerField(db_default=0, default=0)
    budget_cents = models.BigIntegerField(null=True)
    budget_stamp = models.BigIntegerField(default=0)
    active_at = models.DateTimeField(help_text="The time of its newest event, or of its last update.")
    duration_seconds = models.BigIntegerField(default=0, help_text="From its creation to `active_at`.")
    deleted_at = models.DateTimeField(null=True)
    imported = models.BooleanField(default=False, help_text="Came from a file: never followed, never answered.")
    missing_pages = StorableTextField(db_default="", default="", choices=MissingPages, help_text="Of an import.")
    rerun_of = StorableTextField(db_default="", default="", help_text="The session that this one runs again.")
    has_reruns = models.BooleanField(db_default=False, default=False, help_text="Saves its page a query.")
    event_count = models.IntegerField(default=0)
    error_count = models.IntegerField(default=0)
    newest_stamp = models.BigIntegerField(default=0)
    rested_stamp = models.BigIntegerField(default=0, help_text="When its last turn ended.")
    raw_interrupts = StorableTextField(db_default="{}", default="{}", help_text="See `interrupts`.")
    open_runs = models.IntegerField(default=0, help_text="Workflow runs that the log shows created and not ended.")
    needs_rebuild = models.BooleanField(default=False, help_text="Its requests are derived again after its next read.")
    derived_change = models.BigIntegerField(
        db_default=0, default=0, help_text="The change number up to which the work behind ingest is done."
    )

    environment_id = StorableTextField(db_default="", default="")
    agent_id = StorableTextField(db_default="", default="")
    agent_version = models.IntegerField(null=True)
    deployment_id = StorableTextField(db_default="", default="")
    raw_context = StorableTextField(db_default="{}", default="{}", help_text="Small, unlike `raw`. See `context`.")
    metadata_stamp = models.BigIntegerField(db_default=0, default=0)

    fingerprint = StorableTextField(default="", help_text="Changes whenever the session list shows activity.")
    backlog = models.SmallIntegerField(choices=Backlog, default=Backlog.OPEN_LOG)
    read_stamp = models.BigIntegerField(default=0, help_text="The primary log is complete up to here.")
    behind_since = models.DateTimeField(null=True, help_text="Since when it may hold a request that we have not seen.")
    woke_at = models.DateTimeField(null=True, help_text="When the session list last showed that it is new or active.")
    watched_until = models.DateTimeField(null=True, help_text="Someone has its page open.")
    problem = StorableTextField(default="", help_text="Why its last read failed.")
    retry_at = models.DateTimeField(null=True)
    follower = StorableTextField(default="", help_text="Who holds its lease.")
    raw = _raw()

    class Meta:
        indexes = [
            models.Index(fields=["-active_at", "-id"], name="session_by_activity"),
            models.Index(fields=["-created_at", "-id"], name="session_by_creation"),
            models.Index(fields=["-cost_cents", "-id"], name="session_by_cost"),
            models.Index(fields=["-duration_seconds", "-id"], name="session_by_duration"),
            models.Index(fields=["agent_name"], name="session_by_agent"),
            models.Index(fields=["environment_id"], name="session_by_environment"),
            models.Index(fields=["rerun_of"], name="session_by_earlier_run"),
            models.Index(fields=["state"], name="session_by_state"),
            models.Index(fields=["-backlog", "-active_at"], name="session_by_backlog"),
            models.Index(fields=["follower"], name="session_by_follower"),
            models.Index(fields=["behind_since"], name="session_behind"),
            models.Index(fields=["woke_at"], name="session_woke"),
            models.Index(fields=["watched_until"], name="session_watched"),
            models.Index(fields=["derived_change"], name="session_underived", condition=HAS_UNDERIVED_CHANGES),
        ]

    @staticmethod
    def is_live(now: datetime, recently: datetime | None = None) -> models.Q:
        """The sessions to keep a stream on. One that was active a moment ago may wake and ask between two polls."""
        recently = recently or now - RECENT
        may_act = _after("active_at", recently) | _after("woke_at", recently) | Session.is_watched(now)
        at_work = models.Q(state__in=(State.WAITING, State.RUNNING, State.RETRYING))
        return (at_work | may_act) & ~models.Q(status=Status.TERMINATED) & models.Q(imported=False)

    @staticmethod
    def is_watched(now: datetime) -> models.Q:
        return _after("watched_until", now)

    def set_title(self, title: str) -> None:
        self.title = mask(title)
        self.exact_title = "" if self.title == title else title

    def mark_behind(self, since: datetime) -> None:
        """Notes that its log may hold unread events, and schedules the read that clears this."""
        self.behind_since, self.backlog = self.behind_since or since, Backlog.OPEN_LOG

    def mark_deleted(self, at: datetime) -> None:
        """Its logs are gone upstream, so nothing is left to read."""
        self.deleted_at = at
        self.backlog, self.behind_since, self.problem = Backlog.NOTHING, None, ""

    @property
    def interrupts(self) -> dict[str, list[int]]:
        """The stamps of the latest interrupts, by the thread that they name. `PRIMARY` stands for every thread."""
        return decode(self.raw_interrupts)

    def note_interrupt(self, thread_id: str, stamp: int) -> None:
        stamps = sorted({*self.interrupts.get(thread_id, ()), stamp})[-MAX_KEPT_INTERRUPTS:]
        self.raw_interrupts = encode(self.interrupts | {thread_id: stamps})

    @property
    def context(self) -> Context:
        return Context.from_stored(decode(self.raw_context))

    @property
    def reruns(self) -> "models.QuerySet[Session]":
        return Session.objects.filter(rerun_of=self.pk).order_by("created_at").only("created_at")

    @property
    def open_workflow_runs(self) -> int:
        """A run ends with its session, though the log may not say so."""
        return 0 if self.status == Status.TERMINATED else self.open_runs

    @property
    def name(self) -> str:
        return self.title or self.first_message or self.name_in_alerts

    @property
    def name_in_alerts(self) -> str:
        """Alerts go to other services, so they quote no message."""
        return self.title or (f"Untitled {self.agent_name} session" if self.agent_name else self.id)


class Thread(SessionOrThread):
    """A row exists from the first event that names the thread; `raw` follows with the thread list."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="threads", db_index=False)
    thread_id = StorableTextField()
    is_child = models.BooleanField(default=False)
    workflow_run_id = StorableTextField(db_default="", default="")
    read_stamp = models.BigIntegerField(default=-1, help_text="Its `status_stamp` when its log was last read.")
    raw = _raw()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "thread_id"], name="thread_once")]
        indexes = [models.Index(fields=["thread_id"], name="thread_by_id")]

    def note_workflow_run(self, data: Json) -> None:
        """Takes the thread's object, or the event that created it."""
        self.workflow_run_id = label(data.get("workflow_run_id")) or self.workflow_run_id

    @property
    def key(self) -> str:
        """The `thread_id` that its events and requests carry."""
        return self.thread_id if self.is_child else events.PRIMARY


class Event(Mirrored):
    """One event of one log. A log's order is (`position`, `id`)."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events", db_index=False)
    log = StorableTextField(help_text="The child thread whose log gave it, or empty for the primary.")
    event_id = StorableTextField()
    type = StorableTextField()
    category = StorableTextField()
    position = models.BigIntegerField()
    thread_id = StorableTextField(help_text="Whose it is, or whom it is about. Empty for the coordinator.")
    call_id = StorableTextField(help_text="Joins a tool call, its confirmation and its result.")
    tool_name = StorableTextField(help_text="Of a call.")
    is_error = models.BooleanField()
    is_copy = models.BooleanField(help_text="Another log gave the same event first.")
    is_denied_by_policy = models.BooleanField(db_default=False, default=False)
    stop_reason = StorableTextField(db_default="", default="")
    peer_thread_id = StorableTextField(
        db_default="", default="", help_text="The other end of a message between agents."
    )
    raw = _raw()

    class Meta:
        # Ids are random. With the id first, each new event would rewrite a page of this index.
        constraints = [models.UniqueConstraint("session", "event_id", "log", name="event_once_per_log")]
        indexes = [
            models.Index(fields=["session", "position", "id"], name="event_in_order"),
            models.Index(fields=["session", "thread_id", "position", "id"], name="event_of_thread"),
            models.Index(fields=["session", "category", "position", "id"], name="event_of_category"),
            models.Index(fields=["session", "change"], name="event_by_change"),
            models.Index(fields=["session", "call_id"], name="event_of_call"),
            models.Index(fields=["session", "position"], name="event_usage", condition=models.Q(type="session.usage")),
            models.Index(fields=["session", "thread_id", "position", "id"], name="event_tasks", condition=TASKS),
            # For a session's summary.
            *(
                models.Index(fields=["session", "position", "id"], name=f"event_{name}", condition=condition)
                for name, condition in {
                    "errors_of_session": models.Q(is_error=True),
                    "denied_by_policy": models.Q(is_denied_by_policy=True),
                    "file_calls": FILE_CALLS,
                    "coordinator_messages": COORDINATOR_MESSAGES,
                }.items()
            ),
        ]

    @cached_property
    def data(self) -> Json:
        """With credentials masked, each in a way that lets an approver reveal it."""
        return masked(self.exact, f"e{self.pk}")

    @cached_property
    def parsed(self) -> events.Event:
        return events.Event.read(self.log, self.exact)

    @property
    def at(self) -> datetime | None:
        return None if self.position == events.QUEUED else from_stamp(self.position)


class PrunedSession(models.Model):
    """A session that retention removed. It is not fetched again unless it shows new activity."""

    id = StorableTextField(primary_key=True)
    active_at = models.DateTimeField()
    # A time alone would not do: a session can wake, ask and rest again while its `updated_at` stands still.
    fingerprint = StorableTextField(default="", help_text="The session's, when it was removed.")
