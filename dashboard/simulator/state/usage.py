"""Token counts, cost and budgets."""

from collections import Counter

from dashboard.simulator.state.model import Session, Thread
from dashboard.simulator.wire import SECOND, Json

# Dollars per million input tokens, which is also millionths of a dollar per token.
INPUT_PRICES = {"haiku": 1, "sonnet": 3}
TOP_INPUT_PRICE = 5
RUNTIME_MICRODOLLARS_PER_SECOND = 80_000 / 3600
MICRODOLLARS_PER_CENT = 10_000
NO_TOKENS = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}


def count(thread: Thread, **amounts: int) -> None:
    for name, amount in amounts.items():
        thread.usage[name] = thread.usage.get(name, 0) + amount


def charge(thread: Thread, output_characters: int) -> Json:
    """Bill one model request, which reads the thread's earlier context from the cache."""
    context = thread.usage.get("cache_creation_input_tokens", 0)
    output = 90 + output_characters // 3
    fresh = 700 + 2 * output if context else 5200
    tokens = {
        "input_tokens": 40 + output_characters % 200,
        "output_tokens": output,
        "cache_creation_input_tokens": fresh,
        "cache_read_input_tokens": context,
    }
    price = next((price for family, price in INPUT_PRICES.items() if family in thread.model), TOP_INPUT_PRICE)
    count(thread, **tokens, cost=round(price * (tokens["input_tokens"] + 5 * output + 1.25 * fresh + 0.1 * context)))
    return tokens


def money(cents: int) -> Json:
    return {"amount": str(cents), "currency": "USD"}


def budget_of(session: Session) -> Json | None:
    return None if session.budget_cents is None else {"type": "limit", "max_list_cost": money(session.budget_cents)}


def spent_cents(session: Session) -> int:
    runtime = session.active.read(session.updated_at) / SECOND * RUNTIME_MICRODOLLARS_PER_SECOND
    return round(
        (runtime + sum(each.usage.get("cost", 0) for each in session.threads.values())) / MICRODOLLARS_PER_CENT
    )


def over_budget(session: Session) -> bool:
    return session.budget_cents is not None and spent_cents(session) >= session.budget_cents


def session_usage(session: Session) -> Json:
    totals: Counter[str] = Counter()
    for thread in session.threads.values():
        totals.update(thread.usage)
    return _snapshot(totals, session.active.read(session.updated_at), spent_cents(session))


def thread_usage(thread: Thread) -> Json:
    totals = Counter(thread.usage)
    return _snapshot(totals, thread.active.read(thread.updated_at), round(totals["cost"] / MICRODOLLARS_PER_CENT))


def seconds(micros: int) -> float:
    return round(micros / SECOND, 3)


def _snapshot(totals: Counter[str], active: int, cents: int) -> Json:
    return {
        "input_tokens": totals["input_tokens"],
        "output_tokens": totals["output_tokens"],
        "cache_read_input_tokens": totals["cache_read_input_tokens"],
        "cache_creation": {
            "ephemeral_5m_input_tokens": totals["cache_creation_input_tokens"],
            "ephemeral_1h_input_tokens": 0,
        },
        "server_tool_use": {"web_search_requests": totals["web_search"], "web_fetch_requests": totals["web_fetch"]},
        "active_seconds": seconds(active),
        "list_cost": money(cents),
    }
