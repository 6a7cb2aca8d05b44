from django.db import migrations

# The columns that are left out can be large, and no webhook shows them.
TRIGGERS = """
create function webhooks_keep(type text, run anyelement, approval jsonb) returns void language plpgsql as $$
begin
    insert into webhooks_event (type, run, approval)
    values (type, to_jsonb(run) - '{graphs,input,pending,journal,store_view}'::text[], approval);
end $$;

create function webhooks_on_run() returns trigger language plpgsql as $$
begin
    perform webhooks_keep('run.ended', new, null) from webhooks_subscription;
    return null;
end $$;

create function webhooks_on_approval() returns trigger language plpgsql as $$
begin
    perform webhooks_keep('approval.created', run, to_jsonb(new))
    from webhooks_subscription, runs_run run where run.id = new.run_id;
    return null;
end $$;

create trigger webhooks_run_ended after update of status on runs_run for each row
when (new.status in ('finished', 'failed', 'cancelled')
    and old.status not in ('draft', 'finished', 'failed', 'cancelled'))
execute function webhooks_on_run();

create trigger webhooks_approval_created after insert on runs_approval for each row
when (new.status = 'pending')
execute function webhooks_on_approval();
"""


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial"), ("runs", "0001_tables")]

    operations = [
        migrations.RunSQL([TRIGGERS], "drop function webhooks_on_run, webhooks_on_approval, webhooks_keep cascade")
    ]
