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
from dashboard.store.models import User
from dashboard.trace.fields import Json
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.people.forms import NewPasswordForm, NewPersonForm, RoleForm
from dashboard.web.people.sign_in import link_address


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def show_all(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.MANAGE_PEOPLE)
    form = NewPersonForm(request.POST if request.method == "POST" else None)

    def add(data: Json) -> int | None:
        """Returns the id of a person who was invited."""
        if not data["password1"]:
            return links.add_and_invite(request.actor, data["username"], data["role"]).user_id
        people.add_user(request.actor, data["username"], data["role"], data["password1"])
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
    return _change(request, pk, people.change_role, "The role is saved.", "role", role_form=RoleForm(request.POST))


@sensitive_post_parameters()
@require_POST
def set_password(request: PageRequest, pk: int) -> HttpResponse:
    done = "The password is set, and their logins have ended."
    return _change(request, pk, people.set_password, done, "password1", password_form=NewPasswordForm(request.POST))


@require_POST
def invite(request: PageRequest, pk: int) -> HttpResponse:
    done = "The link is created. Any earlier one has stopped working."
    return _change(request, pk, links.invite, done, invite_form=ActionForm(request.POST))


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
    request: PageRequest, pk: int, change: Callable[..., object], done: str, *fields: str, **named_form: ActionForm
) -> HttpResponse:
    """Submits the one form, which is given under its name in the template. `change` also gets these of its fields."""
    (form,) = named_form.values()

    def act(data: Json) -> None:
        change(request.actor, get_object_or_404(User, pk=pk).username, *(data[name] for name in fields))

    if not form.submit(request, act, done):
        return _person_page(request, pk, form.status, **named_form)
    admin = User.objects.filter(username=request.actor.name, is_active=True).first()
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
