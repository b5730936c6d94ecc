"""The trained model: its structure, file and predictions."""
