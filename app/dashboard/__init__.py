"""The dashboard: page shells and static files. Its scripts are one more client of the API."""
