"""The kernels that exist once for each kind of device, and the interface that they share.

`contracts/` says what the kernels of each stage of training do. A module of the same name in `cpu/` has their Numba
code, and one in `cuda/` has their launchers and names their .cu files. `interface.Backend` joins the contracts.
"""
