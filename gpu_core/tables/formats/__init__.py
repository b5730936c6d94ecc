"""From each format to named columns. Those of a text format are still text."""
