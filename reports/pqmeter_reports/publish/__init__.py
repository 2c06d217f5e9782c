"""Keeps the result tables, which dashboards read, up to date with the records."""
