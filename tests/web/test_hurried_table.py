from inspect import iscoroutinefunction

from asgiref.sync import async_to_sync
from django.contrib.auth.models import AnonymousUser
from django.urls import get_resolver

from tests.browser.hurried.table import FORMS

SIGNING_IN = {"link", "login", "logout", "setup"}  # In tests/browser/hurried/test_signing_in.py.
PREVIEWS = {"new_rule", "edit_rule"}  # They change nothing, and the rows that save a rule go through them.
READS = {"reveal_secret"}  # No form: it is a POST only because it is audited.


def routes(resolver):
    for each in resolver.url_patterns:
        yield from routes(each) if hasattr(each, "url_patterns") else [each]


def test_every_address_that_takes_a_post_has_a_row_in_the_hurried_table(rf):
    request = rf.trace("/")  # No view takes this method, so each answers with those that it does take.
    request.user = AnonymousUser()

    def takes_post(view):
        return "POST" in (async_to_sync(view) if iscoroutinefunction(view) else view)(request)["Allow"]

    posted = {each.name for each in routes(get_resolver("dashboard.web.urls")) if takes_post(each.callback)}
    assert posted == {*FORMS.values(), *SIGNING_IN, *PREVIEWS, *READS}
