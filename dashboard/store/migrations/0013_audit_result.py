from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def fill_results(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    entries = apps.get_model("store", "AuditEntry").objects
    for result in ("allow", "deny", "ok", "error"):
        entries.filter(raw_details__startswith=f'{{"result":"{result}"').update(result=result)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0012_columns_for_json_fields"),
    ]

    operations = [
        migrations.AlterField(model_name="apitoken", name="prefix", field=models.TextField()),
        migrations.AddField(
            model_name="auditentry",
            name="result",
            field=models.TextField(default="", help_text="Copied from the details, for filtering. Not hashed."),
        ),
        migrations.RunPython(fill_results, migrations.RunPython.noop),
    ]
