"""A model's files and details, and scoring rows with it."""
