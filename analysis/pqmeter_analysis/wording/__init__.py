"""Every English sentence of a report."""
