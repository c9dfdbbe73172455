"""Starts sessions, and lists and creates the environments that they run in. `key` is as in `writes.send_once`."""

from dataclasses import dataclass

from django.conf import settings

from dashboard.actions.errors import ActionError, Invalid
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import agents, gateway, steering, writes
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import writing
from dashboard.store.models import Session
from dashboard.trace.dialect import Dialect, Pin, dialect_of
from dashboard.trace.fields import Json, label
from dashboard.trace.steering import starts_with_message, why_no_starting_budget
from dashboard.upstream.client import Client
from dashboard.upstream.errors import ApiError
from dashboard.upstream.networks import Network
from dashboard.upstream.routes import catalog
from dashboard.upstream.routes import steering as api

DEFAULT_ENVIRONMENT = "threadboard-default"
MAX_TITLE_LENGTH = 500
MAX_NAME_LENGTH = 256


@dataclass(frozen=True)
class Environment:
    id: str
    name: str

    @classmethod
    def read(cls, data: Json) -> "Environment":
        return cls(label(data.get("id")), label(data.get("name")))


class StartedWithoutMessage(ActionError):
    """The session exists, so starting it again would make a second one."""

    def __init__(self, session_id: str, cause: ActionError) -> None:
        why = str(cause).removesuffix(" Nothing was changed.")
        super().__init__(f"The session was created, but sending its first message failed. {why}")
        self.session_id = session_id
        self.status = cause.status


def list_environments() -> list[Environment]:
    """The unarchived environments. Raises `ApiError`."""
    listed = gateway.call(lambda client: catalog.environments(client, gateway.person_priority))
    return [Environment.read(data) for data in listed if not data.get("archived_at")]


def create_environment(actor: Actor, name: str, network: Network, *, key: str) -> Environment:
    require(actor, Permission.CREATE_ENVIRONMENTS)
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise Invalid(f"An environment's name has 1 to {MAX_NAME_LENGTH} characters.")
    if fault := next(network.faults(), None):
        raise Invalid(fault)
    made = writes.send_once(
        actor,
        "environment.created",
        lambda client: api.create_environment(client, name, network.body()),
        key=key,
        name=name,
        networking=network.body(),
    )
    return Environment.read(made)


def start_session(
    actor: Actor,
    agent_id: str,
    environment_id: str,
    *,
    title: str = "",
    message: str = "",
    budget_cents: int | None = None,
    rerun_of: str = "",
    key: str,
) -> str:
    """Returns the id of the session, which is stored by then. With no message it starts idle."""
    require(actor, Permission.STEER)
    title = title.strip()
    _check(agent_id, environment_id, title)
    if message:
        steering.check_message(message)
    if budget_cents is not None:
        steering.check_budget(budget_cents)
    details: Json = {
        "agent": agent_id,
        "environment": environment_id,
        "title": title,
        "message": message,
        "budget_cents": budget_cents,
    }
    if rerun_of:
        details["rerun_of"] = rerun_of
    made = writes.earlier_reply(actor, "session.started", key=key, **details) or _create_session(actor, key, details)
    session_id = label(made["id"])
    if message and not made["has_message"]:
        try:
            steering.send_message(actor, session_id, message, key=key)
        except ActionError as failure:
            raise StartedWithoutMessage(session_id, failure) from None
    return session_id


def _create_session(actor: Actor, key: str, details: Json) -> Json:
    dialect = _dialect_for(details["agent"])
    if details["budget_cents"] is not None and (reason := why_no_starting_budget(dialect)):
        raise Invalid(f"{reason} Leave the budget out.")
    text = details["message"] if starts_with_message(dialect) else ""
    earlier = steering.find_session(details["rerun_of"]) if "rerun_of" in details else None
    more = _carried_over(earlier, details) if earlier else {}
    save = steering.session_saver()

    def keep(made: Json) -> None:
        save(made["session"])
        if earlier:
            _link(earlier.pk, label(made["id"]))

    async def create(client: Client) -> Json:
        session = await api.create_session(
            client,
            details["agent"],
            details["environment"],
            title=details["title"],
            text=text,
            budget_cents=details["budget_cents"],
            more=more,
        )
        # A repeat needs to know whether the message is still to be sent.
        return {"id": session.get("id"), "session": session, "has_message": bool(text)}

    return writes.send_once(actor, "session.started", create, key=key, keep=keep, **details)


def _carried_over(earlier: Session, details: Json) -> Json:
    """Metadata keeps the session under the same rules. A file can claim anything, so an import gives nothing."""
    if earlier.imported:
        return {}
    is_same = (earlier.agent_id, earlier.environment_id) == (details["agent"], details["environment"])
    fields = {"metadata": earlier.context.metadata, "vault_ids": list(earlier.context.vault_ids) if is_same else []}
    return {name: value for name, value in fields.items() if value}


def _link(earlier_id: str, new_id: str) -> None:
    with writing():
        Session.objects.filter(pk=earlier_id).update(has_reruns=True)
        Session.objects.filter(pk=new_id).update(rerun_of=earlier_id)


def _dialect_for(agent_id: str) -> Dialect | None:
    """With no sessions stored, the dialect is not known yet, so it is read from the agent. None if that fails."""
    if settings.THREADBOARD_DIALECT != "auto" or writes.dialect() is Dialect.PREVIEW:
        return writes.dialect()
    try:
        return dialect_of([agents.find(Pin(agent_id)) or {}])
    except ApiError:
        return None


def _check(agent_id: str, environment_id: str, title: str) -> None:
    for what, chosen in (("agent", agent_id), ("environment", environment_id)):
        if not chosen or label(chosen) != chosen:
            raise Invalid(f"Choose an {what}.")
    if len(title) > MAX_TITLE_LENGTH:
        raise Invalid(f"A title has at most {MAX_TITLE_LENGTH} characters.")
