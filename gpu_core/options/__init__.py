"""The training options: one schema, and the rules that fill in what a user left unset.

`parsing` checks a user's `params` one by one against `Options` (`schema`). Once the data is known, `resolution` fills
in the `defaults` and checks the options against each other, which gives the `ResolvedOptions` (`resolved`) that
training reads. `calcers`, `ctr_descriptions` and `per_feature` parse the options that have a syntax of their own.
"""
