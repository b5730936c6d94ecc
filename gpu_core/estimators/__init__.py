"""Feature estimators: numeric features that are computed from a column of text or of embeddings."""
