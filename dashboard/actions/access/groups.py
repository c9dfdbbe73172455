"""Manages the groups that ask rules can name."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from dashboard.actions.errors import Conflict, Invalid, NotFound, check_length
from dashboard.actions.permissions import Permission, require
from dashboard.actions.rules import redraw_cards
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import writing
from dashboard.store.models import Group, Rule, User
from dashboard.store.models.people import MAX_GROUP_NAME

MAX_GROUPS = 200


def create(actor: Actor, name: str, members: Collection[str]) -> Group:
    require(actor, Permission.MANAGE_GROUPS)
    name = " ".join(name.split())
    check_length(name, "name", MAX_GROUP_NAME)
    if not (name and name.isprintable()):
        raise Invalid("Give the group a name, without invisible characters.")
    with changing_approvers():
        taken = {each.casefold(): each for each in Group.objects.values_list("name", flat=True)}
        if name.casefold() in taken:
            raise Conflict(f"There is already a group named “{taken[name.casefold()]}”.")
        if len(taken) >= MAX_GROUPS:
            raise Conflict(f"There are already {MAX_GROUPS} groups, which is the limit. Delete one first.")
        people = _people(members)
        group = Group.objects.create(name=name)
        group.members.set(people)
        audit.record(actor, "group.created", name=name, members=_names(people))
    return group


def set_members(actor: Actor, group_id: int, members: Collection[str], seen: Collection[str] | None = None) -> Group:
    """`seen` is the members that the actor was looking at. What others have changed since then stays."""
    require(actor, Permission.MANAGE_GROUPS)
    with changing_approvers():
        group, wanted = _find(group_id), _people(members)
        current = set(group.members.all())
        added = {each for each in wanted - current if seen is None or each.username not in seen}
        removed = {each for each in current - wanted if seen is None or each.username in seen}
        if added or removed:
            group.members.set((current | added) - removed)
            audit.record(actor, "group.changed", name=group.name, added=_names(added), removed=_names(removed))
    return group


def delete(actor: Actor, group_id: int) -> None:
    require(actor, Permission.MANAGE_GROUPS)
    with changing_approvers():
        group = _find(group_id)
        if rule := Rule.objects.filter(group=group.name).order_by("pk").first():
            raise Conflict(f"The rule “{rule.name}” names this group. Change or delete that rule first.")
        audit.record(actor, "group.deleted", name=group.name, members=_names(group.members.all()))
        group.delete()


@contextmanager
def changing_approvers() -> Iterator[None]:
    """Like `audit.exclusively`, and open cards then show who can now approve them."""
    with writing():
        if Rule.objects.with_requirement().exists():
            redraw_cards()  # Before the audit's lock: the other order could deadlock.
        with audit.exclusively():
            yield


def _find(group_id: int) -> Group:
    if group := Group.objects.filter(pk=group_id).first():
        return group
    raise NotFound("There is no such group. It may have been deleted.")


def _people(names: Collection[str]) -> set[User]:
    everyone = {user.username: user for user in User.objects.all()}
    if unknown := [name for name in names if name not in everyone]:
        raise Invalid(f"There is nobody named {unknown[0][:150]!r}.")
    return {everyone[name] for name in names}


def _names(people: Iterable[User]) -> list[str]:
    return sorted(each.username for each in people)
