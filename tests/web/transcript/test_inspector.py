import pytest
from asgiref.sync import async_to_sync
from django.test import AsyncClient
from django.utils import timezone

from dashboard.store.ingest import snapshots
from dashboard.store.models import Session, ToolRequest
from tests.support.events import START, ask, call, confirm, custom_call, discover, event, result, store, thread_created
from tests.support.following import Rig
from tests.web.reading import link, query_count, words
from tests.web.reports.test_overview import at, money, usage

LEAD = {
    "name": "lead",
    "model": {"id": "claude-opus-5"},
    "system": "Be <b>brief</b>.\ud800",
    "tools": [
        {
            "type": "agent_toolset_20260401",
            "configs": [
                {"name": "bash", "permission_policy": {"type": "always_ask"}},
                {"name": "edit", "enabled": False},
            ],
        },
        {"type": "mcp_toolset", "mcp_server_name": "github"},
        {"type": "custom", "name": "lookup_order"},
    ],
}


def tab(client, name, session_id="sesn_1", **query):
    return client.get(f"/sessions/{session_id}/inspector/{name}/", query).text


def list_threads(*threads):
    listed = [{"id": "sthr_0"}, *({"parent_thread_id": "sthr_0", **thread} for thread in threads)]
    snapshots.record_threads("sesn_1", listed, timezone.now())


def test_a_call_is_shown_with_its_replies_and_a_big_one_is_clipped(viewer):
    asked = ask()
    answer = result(asked, "x" * 50_000, **at(hours=1))
    store("sesn_1", asked, confirm(asked), answer)

    page = tab(viewer, "event", event=answer["id"])
    assert page.index("agent.tool_use") < page.index("user.tool_confirmation") < page.index("agent.tool_result")
    assert len(page) < 30_000
    assert link(page, r"[\d,]+ more characters") == f"/sessions/sesn_1/events/{answer['id']}/"
    assert "not stored" in tab(viewer, "event", event="\0")
    assert "No event chosen" in tab(viewer, "event")


def test_a_thread_shows_its_model_prompt_and_policies(viewer):
    discover(agent=LEAD)
    page = words(tab(viewer, "thread"))
    assert "Model claude-opus-5" in page
    assert "bash Asks edit Off Other built-in tools Allowed All github tools Asks lookup_order Allowed" in page
    assert "Be <b>brief</b>. U+D800" in page


def test_threads_with_fewer_or_odd_fields_say_what_is_not_reported(viewer):
    discover(agent=LEAD)
    list_threads(
        {"id": "advisor", "agent": {"type": "advisor", "model": "claude-advice"}},
        {"id": "preview", "agent_name": "reviewer"},
        {"id": "odd", "agent": {"model": [], "system": 1, "tools": [None]}, "usage": {"input_tokens": "many"}},
    )
    assert "Model claude-advice" in words(tab(viewer, "thread", thread="advisor"))
    assert "System prompt Not reported" in words(tab(viewer, "thread", thread="preview"))
    assert "Model Not reported" in words(tab(viewer, "thread", thread="odd"))
    assert "not stored" in tab(viewer, "thread", thread="unknown")


def test_tokens_are_counted_once_with_the_cache_apart(viewer):
    discover(usage={"list_cost": {"amount": "30", "currency": "USD"}})
    tokens = {"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 3000}
    request = event("span.model_request_end", model_usage={**tokens, "cache_creation_input_tokens": 400})
    total = {**tokens, "cache_creation": {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 100}}
    store("sesn_1", request, request, log="sthr_1")
    store("sesn_1", request, event("session.usage", usage=total))
    store("sesn_1", event("session.usage", usage={**total, "input_tokens": 150}))
    list_threads({"id": "sthr_1", "agent": {"name": "reviewer"}, "usage": {**total, "list_cost": money(28)}})

    page = words(tab(viewer, "cost"))
    assert "Input, not cached 150 Output 20 Read from cache 3,000 Written to cache 400" in page
    assert "lead 0 0 0 0 ~$0.02 reviewer 100 20 3k 400 $0.28" in page


def test_cost_is_drawn_against_the_budget_even_past_it(viewer):
    discover(budget={"max_list_cost": money(200)})
    assert "No cost is reported yet" in tab(viewer, "cost")
    store("sesn_1", usage(150, minutes=1), usage(220, minutes=2))
    page = tab(viewer, "cost")
    assert "$2.20 spent 110% of the $2.00 budget" in words(page)
    assert 'd="M0 100L50.0 50.0L100.0 26.667"' in page
    assert "Budget $2.00" in page


def test_tool_time_leaves_out_the_wait_for_a_person(viewer):
    slow, denied, failed, typed = ask(**at()), ask(**at()), call(**at()), custom_call(**at())
    store("sesn_1", slow, denied, failed, typed, confirm(slow, **at(hours=1)), confirm(denied, "deny", **at(hours=1)))
    store("sesn_1", result(slow, **at(hours=1, seconds=4)), result(denied, is_error=True, **at(hours=1)))
    store("sesn_1", result(failed, is_error=True, **at(seconds=2)), result(typed, **at(hours=2)))
    ToolRequest.objects.filter(call_id=typed["id"]).update(answered_here=True)
    store("sesn_1", call("grep"), log="sthr_1")
    list_threads({"id": "sthr_1"})

    assert "bash 3 1 1 3s grep 1 0 0 \N{EN DASH} lookup_order 1 0 0 \N{EN DASH}" in words(tab(viewer, "tools"))
    assert "bash" not in tab(viewer, "tools", only="sthr_1")


@pytest.mark.parametrize("name", ["thread", "tools", "cost"])
def test_more_threads_and_calls_cost_no_more_queries(viewer, name):
    counts = set()
    for thread in ("sthr_1", "sthr_2", "sthr_3"):
        asked = ask(thread, thread=thread)
        store("sesn_1", thread_created(thread), asked, confirm(asked), result(asked, is_error=True))
        counts.add(query_count(viewer, f"/sessions/sesn_1/inspector/{name}/"))
    assert len(counts) == 1


@pytest.fixture
def rig(settings):
    with Rig(settings) as rig:
        yield rig


def session_with_file(rig, name="report.html"):
    session_id = discover(rig.sim.create_session()).id
    file = {"id": f"file_{session_id}", "filename": name, "mime_type": "text/html", "text": "<script>1</script>"}
    file |= {"created_at": START.isoformat(), "scope": {"type": "session", "id": session_id}}
    rig.sim._world.session(session_id).files.append(file)  # No scenario writes a file with such a name.
    return session_id, file["id"]


@async_to_sync
async def download(approver, address):
    client = AsyncClient()
    client.cookies = approver.cookies
    response = await client.get(address)
    return response, b"".join([chunk async for chunk in response]) if response.streaming else response.content


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [("report.html", "report.html"), ('../a\\b"\r\n.txt', r"b\"[U+000D U+000A].txt"), ("..", "download")],
)
def test_a_listed_file_downloads_as_an_attachment_with_a_safe_name(approver, rig, name, saved_as):
    session_id, _ = session_with_file(rig, name)
    response, body = download(approver, link(tab(approver, "files", session_id), "<bdi>"))
    assert body == b"<script>1</script>"
    assert response["Content-Disposition"] == f'attachment; filename="{saved_as}"'
    assert (response["Content-Type"], response["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")


def test_a_viewer_sees_a_files_name_and_cannot_download_it(viewer, rig):
    session_id, file_id = session_with_file(rig)
    address, listed = f"/sessions/{session_id}/files/{file_id}/", tab(viewer, "files", session_id)
    assert "report.html" in listed
    assert address not in listed
    assert download(viewer, address)[0].status_code == 403
    assert not rig.requests_to("GET", "/content")


def test_another_sessions_file_is_not_fetched(approver, rig):
    (ours, _), (_, theirs) = session_with_file(rig), session_with_file(rig)
    assert download(approver, f"/sessions/{ours}/files/{theirs}/")[0].status_code == 404
    assert not rig.requests_to("GET", "/content")


def test_a_refusal_or_a_missing_key_is_explained(approver, rig, settings):
    session_id, file_id = session_with_file(rig)
    rig.sim.faults.refuse(403, times=None, path="/files$|/content$")
    assert "refused the key's access" in words(tab(approver, "files", session_id))
    response, body = download(approver, f"/sessions/{session_id}/files/{file_id}/")
    assert response.status_code == 502
    assert b"refused the key" in body
    settings.ANTHROPIC_API_KEY = ""
    assert "No API key is set" in tab(approver, "files", session_id)


@pytest.mark.parametrize(
    ("fields", "word"), [({"imported": True}, "imported"), ({"deleted_at": timezone.now()}, "deleted")]
)
def test_an_imported_or_deleted_session_never_calls_the_api(approver, rig, fields, word):
    session_id, file_id = session_with_file(rig)
    Session.objects.update(**fields)
    assert word in tab(approver, "files", session_id)
    assert word.encode() in download(approver, f"/sessions/{session_id}/files/{file_id}/")[1]
    assert not rig.sim.received
