"""The table's rows for what needs attention. They use the session's page, where no other row's items show."""

from itertools import count

from tests.browser.hurried.preparing import Form, agent_and_environment, form, once_it_says, unique
from tests.support import credentials, events

MINUTES = count(20)  # Saving unchanged thresholds is not audited.
NOTE = {"Note for the next person": "Asked the owner"}
NOTING = {"typed": NOTE, "opened_by": ("Acknowledge…",), "can_resend": False, "is_removed_live": True}


def page_with_an_item(world, *logged):
    for event in logged:
        world.sim.emit(world.session_id, {name: value for name, value in event.items() if name != "processed_at"})
    return once_it_says(world, f"/sessions/{world.session_id}/", "Acknowledge…")


def failed(world):
    return page_with_an_item(world, events.running(), events.fatal_error(), events.idle(reason="retries_exhausted"))


def out_of_budget(world):
    agent, environment = agent_and_environment(world)
    started = world.api.post("/sessions", json={"agent_id": agent, "environment_id": environment, "budget_cents": 500})
    world.session_id = started.json()["id"]
    return page_with_an_item(world, events.running(), events.idle(reason="budget_reached"))


@form("acknowledge")
def acknowledge_an_item(world):
    refused = dict.fromkeys(NOTE, "x" * 1001)
    done = "Acknowledged by admin.*Asked the owner"
    return Form(failed(world), "Acknowledge", "attention.acknowledged", done, refused=refused, **NOTING)


@form("snooze_hour")
def snooze_an_item_for_an_hour(world):
    return Form(failed(world), "Snooze 1 hour", "attention.snoozed", "Snoozed by admin", **NOTING)


@form("snooze_day")
def snooze_an_item_for_a_day(world):
    return Form(failed(world), "Snooze 1 day", "attention.snoozed", "Snoozed by admin", **NOTING)


@form("retry_items")
def retry_an_item(world):
    return Form(failed(world), "Retry", "session.messaged", "Retry sent", can_resend=False)


@form("interrupt_items")
def interrupt_an_item(world):
    calls = [events.call(input={"command": "make"}) for _ in range(5)]
    loop = (each for call in calls for each in (call, events.result(call, "No rule", is_error=True)))
    address = page_with_an_item(world, events.running(), *loop)
    return Form(address, "Interrupt session", "session.interrupted", "Interrupt sent", can_resend=False)


@form("raise_budget")
def raise_the_budget_of_an_item(world):
    typed, refused = {"New total in dollars": "9.25"}, {"New total in dollars": "plenty"}
    steps = {"refused": refused, "opened_by": ("Budget…",), "can_resend": False, "is_removed_live": True}
    return Form(out_of_budget(world), "Raise budget", "session.budget_changed", r"\$9\.25", typed, **steps)


@form("remove_budget")
def remove_the_budget_of_an_item(world):
    steps = {"opened_by": ("Budget…",), "can_resend": False}
    return Form(out_of_budget(world), "Remove budget", "session.budget_removed", "Budget removed", **steps)


@form("thresholds")
def change_the_thresholds(world):
    label = "Silent: minutes without an event"
    return Form(
        "/thresholds/", "Save thresholds", "thresholds.changed", "Thresholds saved", {label: str(next(MINUTES))}
    )


@form("purge_secret")
def purge_a_credential(world):
    printed = events.message(credentials.github_token(unique("seed")))
    page_with_an_item(world, printed)
    address = f"/sessions/{world.session_id}/events/{printed['id']}/purge/"
    return Form(address, "Purge", "purge.started", "Started by admin", can_resend=False)
