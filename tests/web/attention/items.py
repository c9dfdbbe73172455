from itertools import count

from django.utils import timezone

from dashboard.store.attention.items import raise_item
from tests.web.reading import HTMX

_keys = count()


def item(kind="failed", session_id="sesn_1", summary="The token has expired.", **fields):
    return raise_item(
        f"test-{next(_keys)}", kind=kind, summary=summary, since=timezone.now(), session_id=session_id, **fields
    )


def press(client, action, *items, **fields):
    values = {"key": "one", "items": ",".join(str(each.pk) for each in items), **fields}
    return client.post(f"/attention/{action}/", values, headers=HTMX)
