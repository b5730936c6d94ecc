"""Scheduled retraining, and the gate that a new model must pass to take an alias."""
