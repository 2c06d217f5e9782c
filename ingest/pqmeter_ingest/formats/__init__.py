"""The output of known tools, with a file for each tool."""
