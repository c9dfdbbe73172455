from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard.trace.decoding import decode
from dashboard.trace.fields import headline, said


def fill_first_messages(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    sessions, events = (apps.get_model("store", name).objects for name in ("Session", "Event"))
    messages = events.filter(log="", type__in=("user.message", "user.define_outcome")).order_by("position", "id")
    for session_id in list(sessions.values_list("pk", flat=True)):
        for position, raw in messages.filter(session_id=session_id).values_list("position", "raw")[:1]:
            text = headline(said(decode(raw)))
            sessions.filter(pk=session_id).update(first_message=text, first_message_stamp=position)


class Migration(migrations.Migration):
    dependencies = [("store", "0014_request_fingerprint")]

    operations = [
        migrations.AddField(
            model_name="session",
            name="first_message",
            field=models.TextField(db_default="", default="", help_text="Its start, which stands in for a title."),
        ),
        migrations.AddField(
            model_name="session",
            name="first_message_stamp",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.RunPython(fill_first_messages, migrations.RunPython.noop),
    ]
