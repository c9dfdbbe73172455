from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard.store.models.requests import fingerprint_of
from dashboard.trace.decoding import decode


def fill_fingerprints(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    calls = apps.get_model("store", "ToolRequest").objects.values_list("pk", "raw_call").iterator(chunk_size=100)
    values = [(fingerprint_of(decode(raw)), pk) for pk, raw in calls]
    with editor.connection.cursor() as cursor:
        cursor.executemany("UPDATE store_toolrequest SET fingerprint = %s WHERE id = %s", values)


class Migration(migrations.Migration):
    dependencies = [("store", "0013_audit_result")]

    operations = [
        migrations.AddField(
            "toolrequest",
            "fingerprint",
            models.TextField(db_default="", default="", help_text="Equal for identical calls."),
        ),
        migrations.AddIndex("toolrequest", models.Index(fields=["fingerprint"], name="request_by_fingerprint")),
        migrations.AlterField(
            "policy",
            "is_paused",
            models.BooleanField(default=False, help_text="Stops the allow rules and the deadline."),
        ),
        migrations.RunPython(fill_fingerprints, migrations.RunPython.noop),
    ]
