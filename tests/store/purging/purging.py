"""Purges through the page, and looks for what is left."""

import re
from datetime import timedelta
from pathlib import Path

from django.db import connection

from dashboard.derived.service import Deriver
from dashboard.store import search
from dashboard.store.models import Purge
from dashboard.store.purging import steps

S = "sesn_1"


def address(event, session=S):
    return f"/sessions/{session}/events/{event['id']}/purge/"


def start(admin, event, session=S):
    names = re.findall(r'name="secrets" value="(\w+)"', admin.get(address(event, session)).text)
    assert admin.post(address(event, session), {"secrets": names}).status_code == 302
    purge = Purge.objects.latest("pk")
    Purge.objects.filter(pk=purge.pk).update(started_at=purge.started_at - steps.POSTGRES_DELAY - timedelta(seconds=1))


def catch_up():
    deriver = Deriver()
    while search.index_some() | deriver.step() | steps.purge_some():
        pass


def purge(admin, event, session=S):
    catch_up()
    start(admin, event, session)
    catch_up()
    assert not Purge.objects.filter(finished_at=None).values_list("stage", "problem")


def tables_with(text):
    """Search keeps its words in lower case."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            if text.lower() in repr(cursor.fetchall()).lower():
                found.add(table)
    return found


def files_with(text):
    database = Path(connection.settings_dict["NAME"])
    files = database.parent.glob(f"{database.name}*") if connection.vendor == "sqlite" else ()
    return {file.name for file in files if text.lower().encode() in file.read_bytes().lower()}
