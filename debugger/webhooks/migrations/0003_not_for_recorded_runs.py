from django.db import migrations

# A program's run and its questions are the program's own business, and so were those of a run in a file.
TRIGGERS = """
create or replace function webhooks_on_run() returns trigger language plpgsql as $$
begin
    perform webhooks_keep('run.ended', new, null) from webhooks_subscription where new.recorded is null;
    return null;
end $$;

create or replace function webhooks_on_approval() returns trigger language plpgsql as $$
begin
    perform webhooks_keep('approval.created', run, to_jsonb(new))
    from webhooks_subscription, runs_run run
    where run.id = new.run_id and run.recorded is null and run.loaded_at is null;
    return null;
end $$;
"""


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0002_triggers"), ("runs", "0011_recorded_programs")]

    operations = [migrations.RunSQL([TRIGGERS], migrations.RunSQL.noop)]
