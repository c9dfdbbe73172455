"""What has been purged, in the form that erases it from new text."""

import json
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils.crypto import salted_hmac

from dashboard.store.database.prepared import Prepared
from dashboard.store.models import Purge
from dashboard.trace.secrets import Secret
from dashboard.trace.secrets.erasing import Eraser


def name_of(secret: Secret) -> str:
    """Equal wherever the credential appears. It is keyed, so it confirms no guess."""
    return salted_hmac("secret", secret.digest, algorithm="sha256").hexdigest()[:32]


def latest_purge() -> QuerySet[Purge, Any]:
    """Names the set of purges, if there is any. A query that runs anyway can carry it."""
    named = Purge.objects.annotate(name=Concat("salt", Value(":"), "pk", output_field=TextField()))
    return named.order_by("-pk").values_list("name")[:1]


_LATEST = Prepared(latest_purge)


def current_eraser() -> Eraser | None:
    """The same object until another purge begins."""
    return next((eraser_as_of(name) for (name,) in _LATEST.rows()), None)


def without_purged(text: str) -> str:
    return eraser.text(text) if (eraser := current_eraser()) else text


@lru_cache(maxsize=1)
def eraser_as_of(_latest_purge: str) -> Eraser | None:
    purges = list(Purge.objects.values_list("salt", "raw_digests"))
    return Eraser(purges[0][0], (digest for _, raw in purges for digest in json.loads(raw))) if purges else None
