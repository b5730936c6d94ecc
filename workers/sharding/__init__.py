"""A job's shards, as Dask actors. Only `opening` and `errors` may be imported where Dask is not installed."""
