from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("marketplaces", "0006_fill_payment_details_and_lift_quotas"),
    ]

    operations = [
        migrations.AddField(
            model_name="linkfile",
            name="template_encoding",
            field=models.CharField(
                blank=True,
                help_text="In which the template was read, such as `cp932`. Default: detected.",
                max_length=40,
            ),
        ),
        migrations.AddField(
            model_name="reconciliation",
            name="encoding",
            field=models.CharField(
                blank=True, help_text="In which the file was read, such as `cp932`. Default: detected.", max_length=40
            ),
        ),
    ]
