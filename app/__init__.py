"""The HTTP API, and the database, storage and queue that it shares with the workers.

Each folder imports only from those below it. `pyproject.toml` lists the floors.
"""
