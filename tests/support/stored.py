"""All that a dump of the database would hold."""


def everything_stored(product):
    tables = [name for (name,) in product.sql("select tablename from pg_tables where schemaname = 'public'")]
    binary = product.sql("select data from runs_blob union all select blob from checkpoint_writes")
    rows = [row for name in tables if name != "runs_blob" for (row,) in product.sql(f"select t::text from {name} t")]
    return b"".join(data for (data,) in binary) + "".join(rows).encode()
