"""The boosting loop, its shards and its history."""
