"""Places that rows are pulled from. The operator configures them, and only their names travel over HTTP."""
