"""Giving columns their types, a batch of rows at a time, for uploads and for prediction alike."""
