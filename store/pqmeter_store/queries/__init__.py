"""From a selection of records to the summaries that a report is made from."""
