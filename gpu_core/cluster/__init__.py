"""One training on several processes. Carrying their messages is the caller's job."""
