"""Watching served models: drift by default, and with a log of their rows, live quality and new training data."""
