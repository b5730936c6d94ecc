"""Signed messages about the outcomes of jobs and runs, sent from an outbox to hosts that the operator allows."""
