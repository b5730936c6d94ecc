"""From a column of text to its type and its values."""
