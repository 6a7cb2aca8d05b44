"""Tells another service about new approvals and ended runs."""
