"""Fairness, hotspots and verdicts, as codes and figures."""
