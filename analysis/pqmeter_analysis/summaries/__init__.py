"""Typed summaries of connections. Those of disjoint connections add up."""
