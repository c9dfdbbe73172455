from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard.store import search
from dashboard.trace.secrets import mask


def mask_what_is_searched(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    sessions, pairs = apps.get_model("store", "Session").objects, apps.get_model("store", "MetadataPair").objects
    for pk, title, first_message in list(sessions.values_list("pk", "title", "first_message")):
        if mask(title) != title:
            sessions.filter(pk=pk).update(title=mask(title), exact_title=title)
        if mask(first_message) != first_message:
            sessions.filter(pk=pk).update(first_message=mask(first_message))
    for pk, key, value in list(pairs.values_list("pk", "key", "value")):
        if mask({key: value}) != {key: value}:
            pairs.filter(pk=pk).delete()
    if sessions.exists():
        search.reindex()


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0037_approvals_by_several"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="exact_title",
            field=models.TextField(db_default="", default="", help_text="Empty unless it differs from `title`."),
        ),
        migrations.AlterField(
            model_name="session",
            name="title",
            field=models.TextField(default="", help_text="With credentials masked, since it is searched."),
        ),
        migrations.RunPython(mask_what_is_searched, migrations.RunPython.noop),
    ]
