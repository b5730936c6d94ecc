"""Uploaded tables: typed once, stored as immutable Parquet, numbered by name."""
