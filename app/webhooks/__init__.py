"""Signed messages about how jobs, studies and runs end, sent from an outbox to hosts that the operator allows."""
