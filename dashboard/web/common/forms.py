"""The base of every form that changes something. static/js/forms.js is its counterpart in the browser."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from time import sleep
from typing import Any

from django import forms
from django.contrib import messages
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils import timezone

from dashboard.actions.errors import ActionError, Conflict
from dashboard.store.database.transactions import writing
from dashboard.store.models import Submission
from dashboard.trace.fields import Json
from dashboard.trace.text.newlines import crlf_to_lf

MAX_WAIT = timedelta(seconds=50)
"""For the first of two identical submissions to finish. The browser gives up after 60 seconds."""
_UNFINISHED = "{}"


class Renderer(TemplatesSetting):
    field_template_name = "common/field.html"


class ActionForm(forms.Form):
    """Acts once, however often it is sent with the same key and values."""

    key = forms.CharField(required=False, widget=forms.HiddenInput)

    status = 200
    outcome: Any = None

    @property
    def refusal(self) -> str:
        """For a form that is only a button, and so has no field to show an error beside."""
        return " ".join(map(str, self.non_field_errors())) or "The form was incomplete. Try again."

    def clean(self) -> dict[str, Any]:
        super().clean()
        return {name: crlf_to_lf(v) if isinstance(v, str) else v for name, v in self.cleaned_data.items()}

    def submit(self, request: HttpRequest, act: Callable[[Json], Any], done: str = "") -> bool:
        """Validates, calls `act` with the cleaned data, and then tells the person `done`.

        What `act` returns must be JSON and no secret, and is kept as `outcome`.
        Returns False if the form is unbound or refused: render it with its `status`.
        A repeat gets the first one's `outcome` without being validated, and so has no `cleaned_data`.
        """
        if not self.is_bound:
            return False
        try:
            self.outcome = self._once(request, lambda: self._validate_and(act))
            messages.success(request, done)
        except _InvalidForm:
            self.status = 422
        except ActionError as error:
            self.add_error(None, str(error))
            self.status = error.status
        request.form_status = self.status  # type: ignore[attr-defined]  # For FormReplyMiddleware.
        return self.status == 200

    def press(self, request: HttpRequest, act: Callable[[Json], Any], done: str = "") -> bool:
        """Submits a form that has nothing typed to keep. A refusal is a message too, so the view can redirect."""
        if not (is_done := self.submit(request, act, done)):
            messages.error(request, self.refusal)
        return is_done

    def _validate_and(self, act: Callable[[Json], Any]) -> Any:
        if not self.is_valid():
            raise _InvalidForm
        return act(self.cleaned_data)

    def _once(self, request: HttpRequest, act: Callable[[], Any]) -> Any:
        if not self.data.get("key"):
            return act()
        digest = _digest(request)
        record = Submission.objects.filter(key=digest)
        while True:
            with writing():
                first, is_first = Submission.objects.get_or_create(key=digest, defaults={"raw_reply": _UNFINISHED})
            if is_first:
                break
            if first.raw_reply != _UNFINISHED:
                return json.loads(first.raw_reply)["outcome"]
            if first.made_at < timezone.now() - MAX_WAIT:
                raise Conflict("This was sent before and has not finished. Check what happened before you try again.")
            sleep(0.1)
        try:
            outcome = act()
        except Exception:
            with writing():
                record.delete()  # A failed action has changed nothing, so a repeat may try for itself.
            raise
        with writing():
            record.update(raw_reply=json.dumps({"outcome": outcome}))
        return outcome


class IdempotentActionForm(ActionForm):
    """For an action that recognises a repeat itself: a decision, or an API write that is given the form's key."""

    def _once(self, request: HttpRequest, act: Callable[[], Any]) -> Any:
        return act()


class _InvalidForm(Exception):
    pass


def _digest(request: HttpRequest) -> str:
    """The values include the random key, which is not stored, so a password cannot be guessed from the digest."""
    values = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _, uploads in request.FILES.lists() for file in uploads]
    return hashlib.sha256(json.dumps([request.user.pk, request.path, values, files]).encode()).hexdigest()
