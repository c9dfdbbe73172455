import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

REBUILD = -1


def ask_for_rebuild(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("store", "Session").objects.update(derived_change=REBUILD)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0025_alert_incidents"),
    ]

    operations = [
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="store.event",
                    ),
                ),
                ("call_id", models.TextField()),
                ("thread_id", models.TextField(help_text="Empty for the coordinator.")),
                ("agent_name", models.TextField()),
                ("tool_name", models.TextField()),
                ("position", models.BigIntegerField()),
                ("writes", models.BooleanField(help_text="It may change something.")),
                (
                    "outcome",
                    models.TextField(
                        choices=[
                            ("ok", "Done"),
                            ("failed", "Failed"),
                            ("denied", "Denied"),
                            ("interrupted", "Interrupted"),
                            ("open", "Open"),
                        ]
                    ),
                ),
                (
                    "seconds",
                    models.FloatField(help_text="From its approval, if it needed one, to its result.", null=True),
                ),
                (
                    "decider_type",
                    models.TextField(help_text="A request's, `outside` or `policy`. Empty while nobody has decided."),
                ),
                ("decider_name", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="session",
            name="derived_change",
            field=models.BigIntegerField(
                db_default=0, default=0, help_text="The change number up to which the work behind ingest is done."
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("derived_change__lt", models.F("change"))),
                fields=["derived_change"],
                name="session_underived",
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="session",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="store.session"
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["position", "event"], name="call_in_order"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["session", "position", "event"], name="call_of_session"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["session", "outcome", "position", "event"], name="call_of_session_by_outcome"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["tool_name", "position", "event", "outcome", "agent_name", "decider_name", "writes"],
                name="call_by_tool_name",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["outcome", "position", "event", "tool_name", "agent_name", "decider_name", "writes"],
                name="call_by_outcome",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["agent_name", "position", "event", "tool_name", "outcome", "decider_name", "writes"],
                name="call_by_agent_name",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["decider_name", "position", "event", "tool_name", "outcome", "agent_name", "writes"],
                name="call_by_decider_name",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["writes", "position", "event", "tool_name", "outcome", "agent_name", "decider_name"],
                name="call_by_writes",
            ),
        ),
        migrations.RunPython(ask_for_rebuild, migrations.RunPython.noop),
    ]
