"""Anyone's spreadsheet: finds its header, its columns and its numbers, or asks."""
