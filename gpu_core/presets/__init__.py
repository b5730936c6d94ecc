"""`preset="best"`: a few varied members, averaged into one model."""
