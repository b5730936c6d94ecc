"""How a typed column becomes numbers: borders, categories, date parts, text and embeddings."""
