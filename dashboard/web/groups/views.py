from typing import Any

from django.db.models import Prefetch, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.actions.access import groups
from dashboard.actions.permissions import Permission, may, require
from dashboard.notify import channels
from dashboard.store.models import Group, Rule, User
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.groups.forms import MembersForm, NewGroupForm


@require_http_methods(["GET", "HEAD", "POST"])
def show_all(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.MANAGE_GROUPS)
    form = NewGroupForm(request.POST if request.method == "POST" else None)
    done = "The group is added. An ask rule can now name it."
    if form.submit(request, lambda data: groups.create(request.actor, data["name"], data["members"]).pk, done):
        return redirect("groups")
    listed = Group.objects.order_by(Lower("name")).prefetch_related(Prefetch("members", _everyone()))
    return render(request, "groups/list.html", {"groups": listed, **_choices(form)}, status=form.status)


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: PageRequest, pk: int) -> HttpResponse:
    require(request.user, Permission.MANAGE_GROUPS)
    form = MembersForm(request.POST if request.method == "POST" else None)
    done = "The members are saved."
    if form.submit(request, lambda data: groups.set_members(request.actor, pk, data["members"], data["seen"]).pk, done):
        return redirect("groups")
    return _group_page(request, pk, form, ActionForm())


@require_POST
def delete(request: PageRequest, pk: int) -> HttpResponse:
    require(request.user, Permission.MANAGE_GROUPS)
    form = ActionForm(request.POST)
    if form.submit(request, lambda _: groups.delete(request.actor, pk), "The group is deleted."):
        return redirect("groups")
    return _group_page(request, pk, MembersForm(), form)


def _group_page(request: PageRequest, pk: int, form: MembersForm, delete_form: ActionForm) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    members = list(group.members.values_list("username", flat=True))
    form.initial = {"members": members, "seen": members}
    context = {
        "group": group,
        "rules": Rule.objects.filter(group=group.name).order_by("pk"),
        "has_destination": any(channel.group == group.name for channel in channels.configured()),
        "delete_form": delete_form,
    }
    return render(request, "groups/group.html", context | _choices(form), status=max(form.status, delete_form.status))


def _choices(form: MembersForm) -> dict[str, Any]:
    people = [(user, user.is_active and may(user, Permission.DECIDE)) for user in _everyone()]
    return {"form": form, "people": people, "ticked": form["members"].value() or []}


def _everyone() -> QuerySet[User]:
    return User.objects.order_by(Lower("username"))
