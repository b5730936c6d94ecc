"""Training one job in this process, and what it reports."""
