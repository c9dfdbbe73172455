import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0003_rules_and_alerts"),
    ]

    operations = [
        migrations.DeleteModel(name="Alert"),
        migrations.DeleteModel(name="Destination"),
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("digest", models.TextField(primary_key=True, serialize=False)),
                ("added_at", models.DateTimeField(auto_now_add=True)),
                (
                    "served_url",
                    models.TextField(default="", help_text="For the links of a process that serves no pages itself."),
                ),
                ("claimed_until", models.DateTimeField(help_text="A process is sending to it.", null=True)),
                (
                    "quiet_until",
                    models.DateTimeField(help_text="The pause after a message, or before a retry.", null=True),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                (
                    "problem",
                    models.TextField(default="", help_text="Why the last try failed. Never Apprise's own words."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("failed", "Failed"),
                            ("out_of_budget", "Out Of Budget"),
                            ("blind", "Blind"),
                            ("recovered", "Recovered"),
                        ]
                    ),
                ),
                ("request_id", models.BigIntegerField(null=True)),
                ("session_id", models.TextField(default="")),
                ("detail", models.TextField(default="", help_text="The session's name, or why Threadboard is blind.")),
                ("raised_at", models.DateTimeField(auto_now_add=True)),
                ("tries", models.IntegerField(default=0)),
                ("is_done", models.BooleanField(default=False, help_text="Sent, given up, or no longer needed.")),
                (
                    "destination",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="store.destination",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["destination", "request_id"], name="alert_of_request"),
                    models.Index(fields=["destination", "kind"], name="alert_of_kind"),
                    models.Index(condition=models.Q(("is_done", False)), fields=["destination"], name="alert_unsent"),
                ],
                "constraints": [models.UniqueConstraint(fields=("destination", "key"), name="alert_once")],
            },
        ),
    ]
