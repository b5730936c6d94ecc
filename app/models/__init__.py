"""Trained models: their versions, files and predictions."""
