from typing import Any

import psycopg
from django.conf import settings
from django.db import migrations
from psycopg.rows import dict_row


def create_tables(apps: Any, editor: Any) -> None:
    from langgraph.checkpoint.postgres import PostgresSaver  # slow to import, and needed only this once

    with psycopg.connect(settings.DATABASE_URL, autocommit=True, row_factory=dict_row) as connection:
        PostgresSaver(connection).setup()
        # Each table's primary key begins with the same column.
        connection.execute("drop index if exists checkpoints_thread_id_idx, checkpoint_writes_thread_id_idx")


class Migration(migrations.Migration):
    atomic = False  # the saver creates its indexes concurrently
    dependencies = [("runs", "0001_tables")]
    operations = [migrations.RunPython(create_tables, migrations.RunPython.noop)]
