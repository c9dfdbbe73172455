from dashboard.attention import states
from dashboard.attention.secrets import MAX_ITEMS_PER_SESSION
from dashboard.store.models import AttentionItem, Session
from dashboard.trace.events import PRIMARY, Event
from tests.attention.building import S, step
from tests.store.purging.purging import address, start
from tests.support.credentials import github_token, password, samples
from tests.support.events import blocks, event, message

TOKEN = github_token()


def test_each_session_gets_one_item_for_a_credential_and_they_share_a_row(world, admin, approver):
    world.store(*(printing := step("cat .env", f"TOKEN={TOKEN}")), message(TOKEN))
    world.store(event("agent.message", content=[*blocks(TOKEN[:9]), *blocks(TOKEN[9:])]), session="sesn_2")
    first, second = world.items()
    assert (first.kind, first.event_id, first.cause) == ("secret", printing[1]["id"], second.cause)
    assert "GitHub token" in first.summary
    assert TOKEN[4:] not in str(AttentionItem.objects.values_list())
    world.store(message(TOKEN))
    world.restart()
    assert world.items() == [first, second]
    assert admin.get("/").text.count(f"{address(printing[1])}?item={first.pk}") == 1
    assert "Purge" not in approver.get("/").text


def test_every_kind_is_found_in_the_stored_text(world):
    world.store(*(message(around.format(samples(seed)[seed][2])) for seed, (_, around, _) in enumerate(samples())))
    world.store(*step({"password": password("named")}))
    assert len(world.items()) == len(samples()) + 1


def test_a_failure_is_masked_before_it_is_cut():
    error = {"type": "unknown_error", "message": "x" * (states.MAX_ERROR_LENGTH - 15) + f" {TOKEN}"}
    events = [Event.read(PRIMARY, event("session.error", error=error))]
    assert TOKEN[:8] not in states.failure(S, PRIMARY, "lead", 1, events).summary


def test_a_purge_clears_its_items_for_good(world, admin):
    world.store(printed := message(TOKEN), kept := message(github_token(1)))
    world.store(message(TOKEN), session="sesn_2")
    assert len(world.items()) == 3
    start(admin, printed)
    world.restart()
    world.store(message(TOKEN), session="sesn_3")
    assert [item.event_id for item in world.items()] == [kept["id"]]


def test_old_history_and_imports_raise_nothing(world):
    world.wait(hours=-2)
    world.store(message(TOKEN))
    world.wait(hours=2)
    world.store(message(TOKEN), session="sesn_2")
    Session.objects.exclude(pk=S).update(imported=True)
    assert "secret" not in world.kinds()


def test_a_dump_of_credentials_does_not_flood_the_inbox(world):
    world.store(*(message(" ".join(github_token(f"{row}.{n}") for n in range(15))) for row in range(3)))
    assert len(world.items()) == MAX_ITEMS_PER_SESSION
