"""Training jobs: checked at submission, queued, and followed to their end."""
