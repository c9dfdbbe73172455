from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0022_freezes"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="environment",
            field=models.TextField(db_default="", default="", help_text="Matches its name or its id."),
        ),
        migrations.AddField(
            model_name="rule",
            name="raw_metadata",
            field=models.TextField(db_default="{}", default="{}", help_text="Keys and their globs, like `raw_input`."),
        ),
    ]
