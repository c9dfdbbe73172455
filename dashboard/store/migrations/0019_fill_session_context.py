from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard.trace.context import Context, columns_of
from dashboard.trace.decoding import decode

BATCH = 200


def fill_contexts(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    sessions, pair = apps.get_model("store", "Session").objects, apps.get_model("store", "MetadataPair")
    ids = list(sessions.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        pairs = []
        for session_id, raw in list(sessions.filter(pk__in=ids[start : start + BATCH]).values_list("pk", "raw")):
            data = decode(raw)
            context = Context.of(data)
            sessions.filter(pk=session_id).update(raw_context=context.stored(), **columns_of(data))
            pairs += [pair(session_id=session_id, key=key, value=value) for key, value in context.metadata.items()]
        pair.objects.bulk_create(pairs, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("store", "0018_session_context")]

    operations = [migrations.RunPython(fill_contexts, migrations.RunPython.noop)]
