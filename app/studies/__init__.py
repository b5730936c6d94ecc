"""Studies: parents of ordinary jobs, for cross-validation, tuning and feature evaluation."""
