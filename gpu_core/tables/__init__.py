"""The one reader: from a file or a table in memory to typed Arrow columns. It imports nothing else of the engine."""
