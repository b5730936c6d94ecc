"""The plumbing under every feature: settings, database, storage, queue, leases, errors, paging and logs."""
