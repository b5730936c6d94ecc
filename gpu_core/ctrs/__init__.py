"""Target statistics of categorical features (CTRs)."""
