"""The shape of each answer. mypy checks the code that builds it, and the OpenAPI document describes it."""
