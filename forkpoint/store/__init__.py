"""Where runs are kept: typed records, the protocols that take and give them, and PostgreSQL behind those."""
