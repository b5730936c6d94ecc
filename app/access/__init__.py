"""Who may call which route, and the log of who did."""
