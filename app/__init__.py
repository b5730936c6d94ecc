"""The HTTP API, and the database, storage and queue that it shares with the workers."""
