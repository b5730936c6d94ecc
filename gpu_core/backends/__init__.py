"""The kernels that exist once per device, and the interface they share."""
