"""Growing one tree: sampling, the split search of each grow policy, and leaf estimation."""
