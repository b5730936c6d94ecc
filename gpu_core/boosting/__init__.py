"""The boosting loop, with its metrics, history, early stopping and snapshots."""
