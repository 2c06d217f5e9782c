"""Puts a report together from its summaries."""
