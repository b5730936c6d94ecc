"""The rows and their raw scores on a device, and sums across several such shards."""
