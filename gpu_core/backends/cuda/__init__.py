"""The CUDA back end: a .cu file for each operation, and a module of launchers for each stage of training.

A launcher owns its kernel's grid. It goes through `device`, which checks the launch, to `driver`, which calls CuPy.
"""
