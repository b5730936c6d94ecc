"""From one column of text to its type and its values.

A `ColumnReader` (`readers`) passes the cells to a `ColumnStatistics` (`statistics`), which picks a `CellParser` and
counts the cells that each of its spellings cannot parse. `TypeInference` (`type_inference`) then decides from the
statistics of all the columns. `numbers`, `dates`, `words` and `vectors` do the parsing.
"""
