from django.apps.registry import Apps
from django.db import migrations, models


def name_incidents(apps: Apps, _editor: object) -> None:
    alerts = apps.get_model("store", "Alert").objects
    alerts.update(incident=models.F("key"))
    requests = apps.get_model("store", "ToolRequest").objects
    session_id = models.Subquery(requests.filter(pk=models.OuterRef("request_id")).values("session_id"))
    alerts.filter(request_id__in=requests.values("pk")).update(session_id=session_id, detail=session_id)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0024_attention_progress"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="alert",
            name="alert_once",
        ),
        migrations.AddField(
            model_name="alert",
            name="has_ended",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="alert",
            name="incident",
            field=models.TextField(
                db_default="", help_text="The key that destinations see. Items of one cause share it."
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="item_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="stage",
            field=models.TextField(
                choices=[("raised", "Raised"), ("reminder", "Reminder"), ("resolved", "Resolved")],
                db_default="raised",
                default="raised",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="was_sent",
            field=models.BooleanField(db_default=False, default=False, help_text="Its end must be announced too."),
        ),
        migrations.AlterField(
            model_name="alert",
            name="detail",
            field=models.TextField(default="", help_text="The session's name, or what is wrong if it has no session."),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.TextField(),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["destination", "item_id"], name="alert_of_item"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("has_ended", False)), fields=("destination", "key"), name="alert_once"
            ),
        ),
        migrations.RunPython(name_incidents, migrations.RunPython.noop),
    ]
