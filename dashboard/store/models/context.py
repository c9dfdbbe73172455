"""The environments, vaults and deployments that sessions name by id, and sessions' metadata."""

from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session


class Environment(models.Model):
    """As last read: the API keeps no versions. One that has not been read has no row."""

    id = StorableTextField(primary_key=True)
    name = StorableTextField()
    raw_networking = StorableTextField(default="{}", help_text='The API\'s, or `{"type": "self_hosted"}`.')


class ResourceName(models.Model):
    """Of a vault or a deployment."""

    id = StorableTextField(primary_key=True)
    name = StorableTextField()


class MetadataPair(models.Model):
    """Repeats `Session.context.metadata`, so that filters can use an index."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="metadata_pairs", db_index=False)
    key = StorableTextField()
    value = StorableTextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="metadata_key_once")]
        indexes = [models.Index(fields=["key", "value"], name="metadata_by_value")]
