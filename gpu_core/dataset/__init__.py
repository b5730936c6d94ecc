"""The training rows on the host: targets, groups, the holdout, folds, and the layout of raw scores."""
