"""The CUDA back end: .cu files and their CuPy launchers."""
