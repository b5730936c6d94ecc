"""Deleting what nothing needs any more. It stands above the resources, so that none has to know who uses it."""
