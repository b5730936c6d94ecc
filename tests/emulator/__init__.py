"""Runs the CUDA sources on the CPU, for tests only. It says whether a kernel is right, never how fast it is."""
