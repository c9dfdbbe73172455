from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

ENDED_LOG, OPEN_LOG = 2, 3


def mark_for_rebuild(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Earlier versions closed some calls that waited or had an answer, missed others, and ignored workflow runs."""
    closed = apps.get_model("store", "ToolRequest").objects.filter(session=OuterRef("pk"), state="closed")
    runs = apps.get_model("store", "Event").objects.filter(
        session=OuterRef("pk"), category="other", type="workflow_run.created"
    )
    sessions = apps.get_model("store", "Session").objects.filter(imported=False)
    at_work = Q(state__in=("waiting", "running", "retrying", "blocked"))
    sessions.filter(at_work | Exists(closed) | Exists(runs)).update(needs_rebuild=True)
    marked = sessions.filter(needs_rebuild=True, deleted_at=None)
    marked.filter(status="terminated").update(backlog=ENDED_LOG)
    marked.exclude(status="terminated").update(backlog=OPEN_LOG)
    marked.exclude(status="terminated").filter(behind_since=None).update(behind_since=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0010_replaced_decisions"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="needs_rebuild",
            field=models.BooleanField(default=False, help_text="Its requests are derived again after its next read."),
        ),
        migrations.AddField(
            model_name="session",
            name="open_runs",
            field=models.IntegerField(default=0, help_text="Workflow runs that the log shows created and not ended."),
        ),
        migrations.RunPython(mark_for_rebuild, migrations.RunPython.noop),
    ]
