"""Where admins add people, and change what each may do."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.actions.access import links, people
from dashboard.actions.permissions import Permission, may, require
from dashboard.store.audit import Actor
from dashboard.store.models import User
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.people.forms import NewPasswordForm, NewPersonForm, RoleForm
from dashboard.web.people.sign_in import link_address


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def show_all(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.MANAGE_PEOPLE)
    form = NewPersonForm(request.POST if request.method == "POST" else None)

    def add() -> int | None:
        """Returns the id of a person who was invited."""
        actor, values = Actor.person(request.user), form.cleaned_data
        if not values["password1"]:
            return links.add_and_invite(actor, values["username"], values["role"]).user_id
        people.add_user(actor, values["username"], values["role"], values["password1"])
        return None

    if form.submit(request, add):
        if form.outcome:
            messages.success(request, "The person is added.")
            return redirect("person", form.outcome)
        messages.success(request, "The person is added. Give them their password; they can change it.")
        return redirect("people")
    everyone = User.objects.annotate(token_count=Count("tokens")).order_by(Lower("username"))
    return render(request, "people/list.html", {"people": everyone, "form": form}, status=form.status)


@require_safe
def show_person(request: PageRequest, pk: int) -> HttpResponse:
    return _person_page(request, pk)


@require_POST
def change_role(request: PageRequest, pk: int) -> HttpResponse:
    form = RoleForm(request.POST)

    def change(actor: Actor, name: str) -> None:
        people.change_role(actor, name, form.cleaned_data["role"])

    return _change(request, pk, change, "The role is saved.", role_form=form)


@sensitive_post_parameters()
@require_POST
def set_password(request: PageRequest, pk: int) -> HttpResponse:
    form = NewPasswordForm(request.POST)

    def change(actor: Actor, name: str) -> None:
        people.set_password(actor, name, form.cleaned_data["password1"])

    return _change(request, pk, change, "The password is set, and their logins have ended.", password_form=form)


@require_POST
def invite(request: PageRequest, pk: int) -> HttpResponse:
    def change(actor: Actor, name: str) -> None:
        links.invite(actor, name)

    done = "The link is created. Any earlier one has stopped working."
    return _change(request, pk, change, done, invite_form=ActionForm(request.POST))


@require_POST
def revoke_token(request: PageRequest, pk: int, prefix: str) -> HttpResponse:
    change = partial(people.revoke_token, prefix=prefix)
    return _change(request, pk, change, "The token is revoked.", revoke_form=ActionForm(request.POST))


@require_POST
def disable(request: PageRequest, pk: int) -> HttpResponse:
    done = "Disabled. Their logins have ended, and their tokens do not work."
    return _change(request, pk, people.disable, done, access_form=ActionForm(request.POST))


@require_POST
def enable(request: PageRequest, pk: int) -> HttpResponse:
    done = "Enabled. They can sign in, and their tokens work again."
    return _change(request, pk, people.enable, done, access_form=ActionForm(request.POST))


@require_POST
def remove(request: PageRequest, pk: int) -> HttpResponse:
    done = "The person is removed. What they did stays in the audit."
    return _change(request, pk, people.remove, done, access_form=ActionForm(request.POST))


def _change(
    request: PageRequest, pk: int, change: Callable[[Actor, str], None], done: str, **named_form: ActionForm
) -> HttpResponse:
    """Submits the one form that is given, under its name in the template."""
    (form,) = named_form.values()
    actor = Actor.person(request.user)
    if not form.submit(request, lambda: change(actor, get_object_or_404(User, pk=pk).username)):
        return _person_page(request, pk, form.status, **named_form)
    messages.success(request, done)
    admin = User.objects.filter(username=actor.name, is_active=True).first()
    if not (admin and may(admin, Permission.MANAGE_PEOPLE)):
        return redirect("inbox")  # They have just given up these pages.
    return redirect("person", pk) if User.objects.filter(pk=pk).exists() else redirect("people")


def _person_page(request: PageRequest, pk: int, status: int = 200, **refused: Any) -> HttpResponse:
    require(request.user, Permission.MANAGE_PEOPLE)
    person = get_object_or_404(User, pk=pk)
    forms = {"role_form": RoleForm(initial={"role": person.role}), "password_form": NewPasswordForm()}
    context = {"person": person, "tokens": person.tokens.order_by("pk"), **forms, **refused}
    if invitation := links.open_invitation(person):
        context |= {"invitation": invitation, "invitation_address": link_address(invitation, request)}
    return render(request, "people/person.html", context, status=status)
