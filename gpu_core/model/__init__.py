"""A trained model as data: its trees, CTR tables, file and scorer."""
