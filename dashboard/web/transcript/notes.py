"""Puts into words the events that are neither messages nor tool calls: one entry of `_NOTES` for each type."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dashboard.trace.fields import Json, cents, dollars, label, mapping, sequence, text_of
from dashboard.web.text.escaping import as_json

Names = Mapping[tuple[str, str], str]
"""Names by (workflow run id, phase id). The phase id is empty for the run's own name."""


@dataclass(frozen=True)
class Note:
    words: str
    tone: str = "quiet"
    detail: str = ""
    """The rest of the line."""
    prose: str = ""
    """Markdown to go below the line."""
    covered: tuple[str, ...] = ()
    """The event's fields that the note puts into words. The others are listed below it."""
    is_routine: bool = False


_STOPS = {
    "": Note("Idle", is_routine=True),
    "end_turn": Note("Finished its turn", is_routine=True),
    "requires_action": Note("Waiting for an answer", is_routine=True),
    "budget_reached": Note("Stopped: out of budget", "bad"),
    "retries_exhausted": Note("Failed: no retries left", "bad"),
    "refusal": Note("Stopped: the model refused", "bad"),
}
_RETRIES = {"retrying": "Retrying.", "exhausted": "No retries are left.", "terminal": "The session cannot go on."}
_GRADES = {
    "satisfied": ("Outcome met", "good"),
    "needs_revision": ("Outcome needs revision", "waiting"),
    "max_iterations_reached": ("Outcome not met: no rounds left", "bad"),
    "failed": ("Outcome failed", "bad"),
    "interrupted": ("Evaluation interrupted", "quiet"),
}
_ENDINGS = {"completed": ("completed", "good"), "stopped": ("stopped", "quiet"), "error": ("failed", "bad")}
_TOKENS = {
    "input_tokens": "tokens in",
    "output_tokens": "out",
    "cache_read_input_tokens": "read from cache",
    "cache_creation_input_tokens": "written to cache",
}


def note_of(event_type: str, data: Json, names: Callable[[], Names] = dict) -> Note | None:
    """`names` is called only for an event that refers to a workflow run by its id."""
    if event_type in _WORKFLOW_STEPS:
        return _workflow_step(_WORKFLOW_STEPS[event_type], data, names())
    note = _NOTES.get(event_type)
    return note(data) if callable(note) else note


def workflow_names(created: Iterable[Json]) -> Names:
    names = {}
    for data in created:
        run = label(data.get("workflow_run_id"))
        names[run, ""] = label(data.get("name"))
        for phase in map(mapping, sequence(data.get("phases"))):
            names.setdefault((run, label(phase.get("id"))), label(phase.get("name")))
    return names


def _line(*facts: str) -> str:
    return " · ".join(filter(None, facts))


def _words(code: Any) -> str:
    return label(code).replace("_", " ").capitalize().replace("Mcp", "MCP")


def _count(value: Any, unit: str) -> str:
    return f"{value:,} {unit}" if isinstance(value, int) and value else ""


def _tokens(usage: Any) -> str:
    return ", ".join(filter(None, (_count(mapping(usage).get(key), unit) for key, unit in _TOKENS.items())))


def _money(money: Any, before: str = "") -> str:
    amount = cents(money)
    return "" if amount is None else before + dollars(amount)


def _round(data: Json) -> str:
    iteration = data.get("iteration")
    return f"round {iteration + 1}" if isinstance(iteration, int) else ""


def _idle(data: Json) -> Note:
    reason = label(mapping(data.get("stop_reason")).get("type"))
    stop = _STOPS.get(reason, Note(f"Stopped: {reason}"))
    details = mapping(data.get("stop_details"))
    detail = _line(_words(details.get("category")), text_of(details.get("explanation")))
    covered = ("stop_reason", "stop_details") if detail else ("stop_reason",)
    return Note(stop.words, stop.tone, detail, covered=covered, is_routine=stop.is_routine)


def _error(data: Json) -> Note:
    reported = data.get("error")
    error = mapping(reported)
    message = error.get("message", reported)
    about = (
        f"{name}: {label(value)}" for name, value in error.items() if name not in ("type", "message") and label(value)
    )
    retry = _RETRIES.get(label(mapping(error.get("retry_status")).get("type")), "")
    detail = _line(message if isinstance(message, str) else as_json(message), *about, retry)
    return Note(f"{_words(error.get('type')) or 'Error'}.", "bad", detail, covered=("error",))


def _model_answered(data: Json) -> Note:
    usage = data.get("model_usage")
    detail = _line(_tokens(usage), "fast mode" if mapping(usage).get("speed") == "fast" else "")
    if data.get("is_error") is True:
        return Note(
            "A model request failed", "bad", detail, covered=("is_error", "model_request_start_id", "model_usage")
        )
    return Note("Model answered", detail=detail, is_routine=True)


def _usage(data: Json) -> Note:
    usage, budget = mapping(data.get("usage")), mapping(data.get("budget"))
    cost = _line(_money(usage.get("list_cost")), _money(budget.get("max_list_cost"), "budget "))
    return Note("Usage so far", detail=_line(cost, _tokens(usage)), is_routine=True)


def _updated(data: Json) -> Note:
    agent = mapping(data.get("agent"))
    changes = {
        "title": label(data.get("title")) and f"title “{label(data['title'])}”",
        "budget": _money(mapping(data.get("budget")).get("max_list_cost"), "budget "),
        "agent": label(agent.get("name")) and f"agent {label(agent['name'])}",
    }
    if data.get("budget", True) is None:
        changes["budget"] = "no budget"
    covered = tuple(name for name in ("title", "budget") if changes[name])
    return Note("Session updated", detail=_line(*changes.values()), covered=covered)


def _compacted(data: Json) -> Note:
    detail = _line("Earlier turns were summarised", _count(data.get("pre_compaction_tokens"), "tokens before"))
    return Note("Context compacted", detail=detail, covered=("pre_compaction_tokens",))


def _outcome(data: Json) -> Note:
    rubric = mapping(data.get("rubric"))
    text, file_id = text_of(rubric.get("content")), label(rubric.get("file_id"))
    detail = _line(_count(data.get("max_iterations"), "rounds at most"), file_id and f"rubric in file {file_id}")
    prose = text_of(data.get("description")) + (text and f"\n\n### Rubric\n\n{text}")
    return Note("Outcome defined", "busy", detail, prose, ("description", "rubric", "max_iterations"))


def _graded(data: Json) -> Note:
    result = label(data.get("result"))
    words, tone = _GRADES.get(result, (f"Outcome evaluated: {result}", "quiet"))
    covered = ("result", "explanation", "iteration", "usage", "outcome_evaluation_start_id")
    return Note(words, tone, _line(_round(data), _tokens(data.get("usage"))), text_of(data.get("explanation")), covered)


def _workflow_created(data: Json) -> Note:
    phases = (
        f"1. {': '.join(filter(None, (label(phase.get('name')), text_of(phase.get('description')))))}"
        for phase in map(mapping, sequence(data.get("phases")))
    )
    prose = "\n".join([text_of(data.get("description")), "", *phases]).strip()
    return Note("Workflow created", "busy", label(data.get("name")), prose, ("name", "description", "phases"))


def _workflow_step(step: Note, data: Json, names: Names) -> Note:
    run, phase = label(data.get("workflow_run_id")), label(data.get("workflow_run_phase_id"))
    detail = _line(phase and (names.get((run, phase)) or phase), names.get((run, "")) or run)
    words, tone, covered = step.words, step.tone, ["workflow_run_phase_id", "phase_started_id"]
    result = mapping(data.get("result"))
    if ending := _ENDINGS.get(label(result.get("type"))):
        words, tone = f"Workflow {ending[0]}", ending[1]
        covered.append("result")
    if error := result.get("error") or data.get("error"):
        failure = _error({"error": error})
        detail = _line(detail, f"{failure.words} {failure.detail}")
        covered.append("error")
    return Note(words, tone, detail, covered=tuple(covered), is_routine=step.is_routine)


def _confirmation(data: Json) -> Note:
    result = label(data.get("result"))
    words, tone = {"allow": ("approved", "good"), "deny": ("denied", "bad")}.get(result, (result, "quiet"))
    return Note(f"A call was {words}", tone, text_of(data.get("deny_message")), covered=("result", "deny_message"))


_WORKFLOW_STEPS = {
    "workflow_run.status_running": Note("Workflow running", is_routine=True),
    "workflow_run.status_idle": Note("Workflow idle", is_routine=True),
    "workflow_run.status_ended": Note("Workflow ended"),
    "workflow_run.phase_started": Note("Phase started", "busy"),
    "workflow_run.phase_ended": Note("Phase ended"),
    "workflow_run.error": Note("Workflow error", "bad"),
}
_NOTES: dict[str, Note | Callable[[Json], Note]] = {
    "user.interrupt": Note("Interrupted", "bad"),
    "user.define_outcome": _outcome,
    "user.tool_confirmation": _confirmation,
    "agent.thinking": Note("Thinking", is_routine=True),
    "agent.thread_context_compacted": _compacted,
    "session.status_running": Note("Running", is_routine=True),
    "session.status_rescheduled": Note("Rescheduled, to try again", is_routine=True),
    "session.status_idle": _idle,
    "session.status_terminated": Note("Ended"),
    "session.thread_created": Note("Thread started"),
    "session.thread_status_running": Note("Thread running", is_routine=True),
    "session.thread_status_rescheduled": Note("Thread rescheduled, to try again", is_routine=True),
    "session.thread_status_idle": _idle,
    "session.thread_status_terminated": Note("Thread ended", is_routine=True),
    "session.error": _error,
    "session.updated": _updated,
    "session.usage": _usage,
    "session.deleted": Note("Deleted upstream. This record stays."),
    "span.model_request_start": Note("Model asked", is_routine=True),
    "span.model_request_end": _model_answered,
    "span.outcome_evaluation_start": lambda data: Note(
        "Evaluating the outcome", detail=_round(data), covered=("iteration",)
    ),
    "span.outcome_evaluation_ongoing": lambda data: Note("Still evaluating", detail=_round(data), is_routine=True),
    "span.outcome_evaluation_end": _graded,
    "workflow_run.created": _workflow_created,
}
