"""What each kernel reads and writes, one module for each stage of training. `backends.interface` joins them.

A tree is grown by `sampling`, `search`, `leaves` and `raw_scores`, in that order. `ctrs` makes the columns of
categorical features, `ranking` serves the losses of groups, and `memory` moves arrays.
"""
