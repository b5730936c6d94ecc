"""From an Arrow table to features, targets and bins."""
