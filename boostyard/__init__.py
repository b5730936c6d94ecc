"""What a user types: the `boostyard` command, and the launcher that runs everything on one machine."""
