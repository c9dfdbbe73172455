"""What has been purged, in the form that erases it from new text."""

import json
from functools import lru_cache

from django.db.models import Subquery, TextField, Value
from django.db.models.functions import Concat
from django.utils.crypto import salted_hmac

from dashboard.store.models import Purge
from dashboard.trace.secrets import Secret
from dashboard.trace.secrets.erasing import Eraser


def name_of(secret: Secret) -> str:
    """Equal wherever the credential appears. It is keyed, so it confirms no guess."""
    return salted_hmac("secret", secret.digest, algorithm="sha256").hexdigest()[:32]


def latest_purge() -> Subquery:
    """Names the set of purges, or is null. A query that runs anyway can carry it."""
    named = Purge.objects.annotate(name=Concat("salt", Value(":"), "pk", output_field=TextField()))
    return Subquery(named.order_by("-pk").values("name")[:1])


@lru_cache(maxsize=1)
def eraser_as_of(_latest_purge: str) -> Eraser | None:
    return current_eraser()


def current_eraser() -> Eraser | None:
    purges = list(Purge.objects.values_list("salt", "raw_digests"))
    return Eraser(purges[0][0], (digest for _, raw in purges for digest in json.loads(raw))) if purges else None
