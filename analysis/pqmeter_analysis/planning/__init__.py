"""Looks at a bounded sample, and chooses the bins, the strata and what to examine."""
