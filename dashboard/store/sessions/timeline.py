"""Reads a session's spans without loading the events' JSON: all of them, or those that a change can have altered."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When

from dashboard.runtime.grouping import group_by
from dashboard.store.models import Event, Thread, ToolRequest
from dashboard.store.models.requests import ToolRequestQuerySet
from dashboard.trace.events import PRIMARY, QUEUED, RUN_CREATED, Category
from dashboard.trace.fields import label, to_stamp
from dashboard.trace.merging import with_running_times
from dashboard.trace.requests import CUT_SHORT
from dashboard.trace.timeline import DRAWN_TYPES, MODEL_START, Outcome, Pause, Span, Step, spans

# Past either of these, reading the whole session is no slower than reading its changes.
_MAX_CHANGED_EVENTS = 2000
_MAX_CHANGED_THREADS = 100

MAX_DETAIL_EVENTS = 30_000
_EVENTS_AROUND = 500

_THREAD_CREATED = "session.thread_created"
_BY_RULE = Case(When(answered_here=True, decider_type="rule", then=True), default=False)
# As text, which Django need not convert row by row.
_OUTCOME = Case(
    When(is_error=True, then=Value(Outcome.FAILED.value)),
    When(is_denied_by_policy=True, then=Value(Outcome.DENIED.value)),
    default=Value(Outcome.FINE.value),
)


@dataclass(frozen=True)
class Run:
    id: str
    name: str


@dataclass(frozen=True)
class Timeline:
    session_id: str

    def everything(self) -> dict[str, Iterator[Span]]:
        """By `Event.thread_id`."""
        return _paired(self._steps(self._events()), self._events(), self._requests())

    def between(self, start: int, end: int) -> dict[str, list[Span]] | None:
        """The ended spans that touch this time. None if it holds too many events to read while someone zooms."""
        positions = self._events().filter(position__lt=QUEUED).values_list("position", flat=True)
        if positions.filter(position__range=(start, end))[MAX_DETAIL_EVENTS:].exists():
            return None
        # A span can begin before the time, or end after it.
        earlier = positions.filter(position__lt=start).order_by("-position")[_EVENTS_AROUND:].first()
        later = positions.filter(position__gt=end).order_by("position")[_EVENTS_AROUND:].first()
        near = earlier or 0, later or QUEUED
        further = list(self._rest_of_turns(start, end, *near))
        events = Event.objects.filter(Q(session_id=self.session_id, position__range=near) | Q(pk__in=further))
        return {
            thread_id: [
                span
                for span in with_running_times(own)
                if span.end is not None and span.end >= start and span.start <= end
            ]
            for thread_id, own in _paired(self._steps(events), events, self._requests()).items()
        }

    def cuts(self, after: int) -> dict[str, int] | None:
        """For each thread that has changed, the position from which its spans may differ. None if too much has."""
        events = Event.objects.filter(session_id=self.session_id, change__gt=after)
        changed = list(events.values_list("thread_id", "position", "call_id")[:_MAX_CHANGED_EVENTS])
        calls = {call_id for _, _, call_id in changed if call_id}
        calls.update(self._requests().filter(change__gt=after).values_list("call_id", flat=True)[:_MAX_CHANGED_EVENTS])
        if max(len(changed), len(calls)) >= _MAX_CHANGED_EVENTS:
            return None
        # A reply need not name its call's thread.
        changed += self._of_calls(calls).filter(is_copy=False).values_list("thread_id", "position", "call_id")
        earliest = {thread_id: position for thread_id, position, _ in sorted(changed, reverse=True)}
        if len(earliest) > _MAX_CHANGED_THREADS:
            return None
        return {thread_id: self._request_before(thread_id, position) for thread_id, position in earliest.items()}

    def since(self, cuts: Mapping[str, int]) -> dict[str, Iterator[Span]]:
        steps: dict[str, list[Step]] = {}
        for thread_id, position in cuts.items():
            steps |= self._steps(self._events().filter(thread_id=thread_id, position__gte=position))
        ids = [event_id for thread in steps.values() for _, event_id, *_ in thread]
        numbers = [
            *self._of_calls(set(ids)).values_list("pk", flat=True),
            *Event.objects.filter(event_id__in=ids, session_id=self.session_id).values_list("pk", flat=True),
        ]
        # Select by primary key, so that the database does not scan the session.
        related = Event.objects.filter(pk__in=numbers)
        return _paired(steps, related, self._requests().filter(call_id__in=ids))

    def runs(self) -> dict[str, Run]:
        """The workflow run of each thread that belongs to one."""
        created = self._events().filter(category=Category.OTHER, type=RUN_CREATED).order_by("position", "pk")
        names = {label(event.data.get("workflow_run_id")): label(event.data.get("name")) for event in created}
        threads = Thread.objects.filter(session_id=self.session_id).exclude(workflow_run_id="")
        return {
            thread_id: Run(run_id, names.get(run_id, ""))
            for thread_id, run_id in threads.values_list("thread_id", "workflow_run_id")
        }

    def runs_changed(self, after: int) -> bool:
        changed = Event.objects.filter(session_id=self.session_id, change__gt=after)
        return changed.filter(type__in=(RUN_CREATED, _THREAD_CREATED)).exists()

    def _events(self) -> QuerySet[Event]:
        return Event.objects.filter(session_id=self.session_id)

    def _of_calls(self, call_ids: set[str]) -> QuerySet[Event]:
        return self._events().filter(call_id__in=call_ids)

    def _requests(self) -> ToolRequestQuerySet:
        return ToolRequest.objects.filter(session_id=self.session_id)

    def _rest_of_turns(self, start: int, end: int, earlier: int, later: int) -> Iterator[int]:
        """The events before `earlier` and after `later` of the turns that reach there from the time in between.

        While one thread waits for a long call, the others can log any number of events.
        """
        for thread_id in self._threads_across(earlier, start):
            turn = self._request_before(thread_id, start), earlier
            own = self._events().filter(thread_id=thread_id, position__range=turn)
            yield from own.order_by("-position").values_list("pk", flat=True)[:_EVENTS_AROUND]
        for thread_id in self._threads_across(end, later):
            own = self._events().filter(thread_id=thread_id, position__gt=end).order_by("position")
            for number, event_type in own.values_list("pk", "type")[:_EVENTS_AROUND]:
                yield number
                if event_type == MODEL_START:
                    break

    def _threads_across(self, start: int, end: int) -> list[str]:
        own = self._events().filter(thread_id=OuterRef("thread_id"))
        across = Exists(own.filter(position__lte=start)), Exists(own.filter(position__gte=end))
        threads = Thread.objects.filter(*across, session_id=self.session_id)
        return [PRIMARY, *threads.values_list("thread_id", flat=True)]

    def _request_before(self, thread_id: str, position: int) -> int:
        requests = self._events().filter(thread_id=thread_id, position__lt=position, type=MODEL_START, is_copy=False)
        return requests.order_by("-position").values_list("position", flat=True).first() or 0

    @staticmethod
    def _steps(events: QuerySet[Event]) -> dict[str, list[Step]]:
        drawn = events.filter(type__in=DRAWN_TYPES, is_copy=False, position__lt=QUEUED).order_by("position", "pk")
        steps = drawn.values_list("position", "event_id", "type", "tool_name", "thread_id", _OUTCOME)
        return group_by(steps, lambda step: step[4])


def _paired(
    steps: Mapping[str, list[Step]], related: QuerySet[Event], requests: ToolRequestQuerySet
) -> dict[str, Iterator[Span]]:
    replies = related.filter(category=Category.RESULT, position__lt=QUEUED).order_by("-position", "-pk")
    results = {call: (at, outcome) for call, at, outcome in replies.values_list("call_id", "position", _OUTCOME)}
    for call in requests.filter(closure__in=CUT_SHORT).values_list("call_id", flat=True):
        if call in results and results[call][1] == Outcome.FAILED:
            results[call] = results[call][0], Outcome.UNFINISHED

    # Both ends log a message. The coordinator is always one of them, and its log is never the one that is missing.
    peers = dict(related.filter(category=Category.DELEGATION, log=PRIMARY).values_list("event_id", "peer_thread_id"))
    pauses = defaultdict(list)
    waits = requests.for_people().order_by("kind")
    for call_id, opened, ended, is_denied, by_rule in waits.values_list(
        "call_id", "opened_at", "ended_at", "answer_denies", _BY_RULE
    ):
        pauses[call_id].append(Pause(to_stamp(opened), to_stamp(ended) if ended else None, is_denied, by_rule))
    return {thread_id: spans(own, results, pauses, peers) for thread_id, own in steps.items()}
