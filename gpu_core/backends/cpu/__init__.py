"""The CPU back end: a module of Numba kernels for each stage of training, and `backend`, which calls them."""
