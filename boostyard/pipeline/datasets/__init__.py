"""Reading a table into the storage, and back from it."""
