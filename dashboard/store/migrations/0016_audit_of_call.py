from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0015_first_message")]

    operations = [
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["session_id", "call_id", "number"], name="audit_of_call"),
        ),
    ]
