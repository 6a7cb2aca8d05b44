"""The store on PostgreSQL. All of the library's SQL is in this package."""
