"""The report and its options."""
