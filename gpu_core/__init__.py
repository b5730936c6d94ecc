"""Gradient boosting of oblivious trees, with the same bits on the CPU and on CUDA."""
