"""The worker: it claims a job, supervises the process that trains it, and records its progress."""
