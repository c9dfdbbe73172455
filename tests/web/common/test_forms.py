import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.contrib.messages.storage.cookie import CookieStorage
from django.db import connection
from django.template.loader import get_template
from django.test import Client, RequestFactory
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from dashboard.actions.errors import Conflict
from dashboard.store.models import Submission
from dashboard.web.common import forms
from dashboard.web.common.forms import ActionForm

pytestmark = pytest.mark.django_db

HTMX = {"HX-Request": "true", "HX-Current-URL": "http://testserver/people/?a=1"}


def submit(act, **values):
    request = RequestFactory().post("/somewhere/", {"key": "first", **values})
    request.user, request._messages = AnonymousUser(), CookieStorage(request)
    form = ActionForm(request.POST)
    form.submit(request, lambda _data: act())
    return form


def test_only_the_same_key_with_the_same_values_is_a_repeat():
    count = iter(range(9)).__next__
    sent = [{}, {}, {"csrfmiddlewaretoken": "renewed"}, {"text": "other"}, {"key": "second"}, {"key": ""}, {"key": ""}]
    assert [submit(count, **values).outcome for values in sent] == [0, 0, 0, 1, 2, 3, 4]


def test_a_refusal_becomes_the_forms_error_and_may_be_tried_again():
    def refuse():
        raise Conflict("Not now.")

    refused = submit(refuse)
    assert (refused.status, refused.non_field_errors()) == (409, ["Not now."])
    assert submit(lambda: "done").outcome == "done"


@pytest.mark.django_db(transaction=True)
def test_a_repeat_waits_for_the_first_and_gets_its_result(monkeypatch):
    started, repeat_waits = Event(), Event()
    monkeypatch.setattr(forms, "sleep", lambda _seconds: repeat_waits.set())

    def first():
        try:
            return submit(lambda: started.set() or (repeat_waits.wait(60) and "first")).outcome
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(first)
        assert started.wait(60)
        assert submit(lambda: "second").outcome == outcome.result() == "first"


def test_a_repeat_of_a_form_whose_process_died_does_not_act_or_claim_success():
    def die():
        raise SystemExit

    with pytest.raises(SystemExit):
        submit(die)
    Submission.objects.update(made_at=timezone.now() - forms.MAX_WAIT)
    assert "has not finished" in submit(pytest.fail).non_field_errors()[0]


def test_after_an_ended_login_a_form_leads_back_to_its_page():
    by_browser = Client().post("/account/tokens/", headers={"Referer": HTMX["HX-Current-URL"]})
    by_htmx = Client().post("/account/tokens/", headers=HTMX)
    assert by_browser.url == by_htmx["HX-Redirect"] == "/login/?next=/people/%3Fa%3D1"
    assert by_htmx.status_code == 401


def carries_key(source):
    included = re.findall(r'{% include "(.+?)"', source)
    return any(name == "common/form.html" or carries_key(get_template(name).template.source) for name in included)


def test_every_form_that_posts_carries_a_key():
    without = {
        template.name
        for template in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html")
        for form in re.findall(r"<form\b.*?</form>", template.read_text(), re.DOTALL)
        if re.search(r'method="post"|hx-post', form) and not carries_key(form)
    }
    assert without == {"login.html", "base.html", "no_access.html"}  # Signing in or out twice does no harm.


def page_views(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from page_views(pattern.url_patterns)
        elif pattern.callback.__module__.startswith("dashboard.web."):
            yield pattern


def test_every_view_that_takes_a_post_submits_an_action_form():
    views = {pattern.callback for pattern in page_views(get_resolver().url_patterns)}

    def takes_post(view):
        """Asks with a method that no view takes, since the refusal lists those that it does."""
        call = async_to_sync(view) if inspect.iscoroutinefunction(view) else view
        return "POST" in call(RequestFactory().trace("/"))["Allow"]

    def submits(function, seen=()):
        function = inspect.unwrap(function)
        helpers = filter(inspect.isfunction, map(function.__globals__.get, function.__code__.co_names))
        return bool({"submit", "press"} & set(function.__code__.co_names)) or any(
            submits(helper, (*seen, helper)) for helper in helpers if helper not in seen
        )

    without = {view.__name__ for view in views if takes_post(view) and not submits(view)}
    assert without == {"sign_out", "reveal"}  # Revealing changes nothing, and each time is audited.
