"""Clients of the pages and of the JSON API, each with a person of its own."""

from django.test import Client

from dashboard.actions.access import people
from dashboard.store.models import User
from tests.support.server import PASSWORD


def signed_in(role):
    client = Client()
    client.force_login(User.objects.create_user(role, role=role), "django.contrib.auth.backends.ModelBackend")
    return client


class Api:
    def __init__(self, name, role):
        self.owner = people.add_user(people.COMMAND_LINE, name, role, PASSWORD)
        self.token = people.add_token(people.COMMAND_LINE, name)
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.token}"})

    def get(self, route, **query):
        return self.client.get(f"/api/v1{route}", query)

    def post(self, route, body):
        return self.client.post(f"/api/v1{route}", body, content_type="application/json")

    def pages(self, route, **query):
        while True:
            page = self.get(route, **query).json()
            yield page["data"]
            if page["next_page"] is None:
                return
            query["page"] = page["next_page"]

    def rows(self, route, **query):
        return [row for page in self.pages(route, **query) for row in page]
