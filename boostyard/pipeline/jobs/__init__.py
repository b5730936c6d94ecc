"""A job's request, its plan and its files."""
