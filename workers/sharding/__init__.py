"""A job's shards, as Dask actors. Only `opening` may be imported where Dask is not installed."""
