import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0017_attention"),
    ]

    operations = [
        migrations.CreateModel(
            name="Environment",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                (
                    "raw_networking",
                    models.TextField(default="{}", help_text='The API\'s, or `{"type": "self_hosted"}`.'),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MetadataPair",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("value", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="ResourceName",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="session",
            name="agent_id",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="session",
            name="agent_version",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="deployment_id",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="session",
            name="environment_id",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="session",
            name="metadata_stamp",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="raw_context",
            field=models.TextField(db_default="{}", default="{}", help_text="Small, unlike `raw`. See `context`."),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["environment_id"], name="session_by_environment"),
        ),
        migrations.AddField(
            model_name="metadatapair",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="metadata_pairs",
                to="store.session",
            ),
        ),
        migrations.AddIndex(
            model_name="metadatapair",
            index=models.Index(fields=["key", "value"], name="metadata_by_value"),
        ),
        migrations.AddConstraint(
            model_name="metadatapair",
            constraint=models.UniqueConstraint(fields=("session", "key"), name="metadata_key_once"),
        ),
    ]
