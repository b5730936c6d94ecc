"""The binned columns that trees can split on: the compressed index, simple CTRs and tree CTRs."""
