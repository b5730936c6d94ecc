"""The one schema of training options, and the rules that fill in what a user left unset."""
