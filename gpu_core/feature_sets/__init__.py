"""Model-based feature evaluation: what sets of columns are worth, from short continuations of one baseline model."""
