"""One sample of each event type and content block that the API documents, with the words that its row must have."""

from tests.support.events import blocks

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
RUN = {"workflow_run_id": "run_1"}
PHASE = RUN | {"workflow_run_phase_id": "phase_1"}
THREAD = {"session_thread_id": "sthr_a", "agent_name": "reviewer"}
TOKENS = {"input_tokens": 1200, "output_tokens": 30}
BUDGET = {"type": "limit", "max_list_cost": {"amount": "500", "currency": "USD"}}
TIMEOUT = {"type": "timeout_error", "message": "Too slow"}
TEXT = {"content": blocks("Some words")}


def image(data=PNG, media_type="image/png"):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


WORKFLOW = RUN | {"name": "Audit", "description": "Check all", "phases": [{"id": "phase_1", "name": "Scan"}]}
EVENTS = [
    ("user.message", TEXT, "User Some words"),
    ("system.message", TEXT, "System Some words"),
    ("user.interrupt", {}, "Interrupted"),
    (
        "user.define_outcome",
        {"description": "A report", "rubric": {"type": "text", "content": "- Short"}, "max_iterations": 3},
        "Outcome defined 3 rounds at most A report Rubric Short",
    ),
    ("user.tool_confirmation", {"tool_use_id": "x1", "result": "deny", "deny_message": "No"}, "A call was denied No"),
    ("user.custom_tool_result", TEXT | {"custom_tool_use_id": "x2"}, "A call returned Some words"),
    ("user.tool_result", TEXT | {"tool_use_id": "x3"}, "A call returned Some words"),
    ("agent.tool_result", TEXT | {"tool_use_id": "x4", "is_error": True}, "A call failed Some words"),
    ("agent.mcp_tool_result", TEXT | {"mcp_tool_use_id": "x5"}, "A call returned Some words"),
    ("agent.message", TEXT, "lead Some words"),
    ("agent.thinking", {}, "Thinking"),
    ("agent.tool_use", {"name": "grep", "input": {"pattern": "TODO"}}, "grep TODO"),
    ("agent.mcp_tool_use", {"name": "find", "mcp_server_name": "wiki", "input": {}}, "wiki · find"),
    ("agent.custom_tool_use", {"name": "ship", "input": {}, "evaluated_permission": "deny"}, "Denied by policy"),
    ("agent.thread_message_sent", TEXT | {"to_session_thread_id": "b", "to_agent_name": "tester"}, "lead to tester"),
    (
        "agent.thread_message_received",
        {"from_session_thread_id": "c", "from_agent_name": "anthropic.advisor", "content": [{"type": "redacted"}]},
        "advice to lead Redacted The API withholds",
    ),
    ("agent.thread_context_compacted", {}, "Context compacted"),
    ("session.status_running", {}, "Running"),
    ("session.status_rescheduled", {}, "Rescheduled"),
    (
        "session.status_idle",
        {"stop_reason": {"type": "refusal"}, "stop_details": {"category": "general_harms", "explanation": "Unsafe"}},
        "the model refused General harms · Unsafe",
    ),
    ("session.thread_created", THREAD, "reviewer Thread started"),
    ("session.thread_status_running", THREAD, "Thread running"),
    ("session.thread_status_rescheduled", THREAD, "Thread rescheduled"),
    ("session.thread_status_idle", THREAD | {"stop_reason": {"type": "end_turn"}}, "Finished its turn"),
    ("session.thread_status_terminated", THREAD, "Thread ended"),
    (
        "session.error",
        {"error": {"type": "mcp_connection_failed_error", "message": "Down", "mcp_server_name": "wiki"}},
        "MCP connection failed error. Down · mcp_server_name: wiki",
    ),
    ("session.updated", {"title": "New", "budget": BUDGET}, "Session updated title “New” · budget $5.00"),
    ("session.usage", {"usage": TOKENS | {"list_cost": {"amount": "187"}}}, "Usage so far $1.87 · 1,200 tokens in"),
    ("span.model_request_start", {}, "Model asked"),
    ("span.model_request_end", {"model_usage": TOKENS}, "Model answered 1,200 tokens in, 30 out"),
    ("span.outcome_evaluation_start", {"iteration": 0}, "Evaluating the outcome round 1"),
    ("span.outcome_evaluation_ongoing", {"iteration": 0}, "Still evaluating round 1"),
    (
        "span.outcome_evaluation_end",
        {"iteration": 0, "result": "needs_revision", "explanation": "Too long"},
        "Outcome needs revision round 1 Too long",
    ),
    ("workflow_run.created", WORKFLOW, "Workflow created Audit Check all Scan"),
    ("workflow_run.status_running", RUN, "Workflow running Audit"),
    ("workflow_run.phase_started", PHASE, "Phase started Scan · Audit"),
    ("workflow_run.phase_ended", PHASE, "Phase ended Scan · Audit"),
    ("workflow_run.status_idle", RUN, "Workflow idle Audit"),
    ("workflow_run.error", {"error": TIMEOUT}, "Workflow error Timeout error. Too slow"),
    ("workflow_run.status_ended", RUN | {"result": {"type": "error", "error": TIMEOUT}}, "failed Audit · Timeout"),
    ("session.status_terminated", {}, "Ended"),
    ("session.deleted", {}, "Deleted upstream"),
]
BLOCKS = [
    (image(), "Image PNG, 72 bytes"),
    (image("not base64!"), "its base64 is broken"),
    (image("PHN2Zy8+"), "its bytes are not PNG"),
    (image("PHN2Zy8+", "image/svg+xml"), "Not shown: image/svg+xml"),
    ({"type": "image", "source": {"type": "url", "url": "https://x.invalid/p"}}, "Not loaded: https://x.invalid/p"),
    ({"type": "image", "source": {"type": "file", "file_id": "file_1"}}, "Not loaded: uploaded file file_1"),
    ({"type": "document", "title": "Plan", "source": {"type": "text", "data": "Step one"}}, "Document Plan Step one"),
    (image("AAAA", "application/pdf") | {"type": "document"}, "Document Not shown: application/pdf, 3 bytes"),
    ({"type": "search_result", "title": "Hit", "source": "wiki/1", **TEXT}, "Search result Hit wiki/1 Some words"),
    ({"type": "hologram", "depth": 3}, 'hologram block { "type": "hologram", "depth": 3 }'),
]
