"""Structure search and leaf estimation."""
