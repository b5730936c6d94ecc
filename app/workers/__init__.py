"""What the API knows of the workers: which are alive, and on what device."""
