"""Growing one tree: sampling, the split search of each grow policy, and leaf estimation.

`grower` is the interface, and `factory` finds the grower of a loss and a grow policy. A tree then passes through:

    sampling                       the bootstrap, from the sizes of the derivatives
    oblivious with level_scorer    the splits of a symmetric tree ...
    non_symmetric                  ... or of a Depthwise or Lossguide one
    leaf_estimation, monotone      the leaf values

`resident` takes a symmetric tree through the last two without the host.
`pairwise` has the split scores and the leaves of PairLogitPairwise.
"""
