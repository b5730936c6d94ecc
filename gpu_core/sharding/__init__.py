"""One training on several processes. How messages reach them is the caller's affair."""
