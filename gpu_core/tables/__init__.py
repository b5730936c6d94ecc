"""Reads a file or a table in memory into typed Arrow columns. It knows nothing of models or training.

- `reading` opens the data, and `formats/` turns each format into an `OpenTable`: named columns, not yet typed.
- `inference` finds the types of a table to learn from, and `conversion` reads a table as the types that a model already
  has. Both work through `columns/`.
- `rows` is the typed table as the rest of the engine reads it.

A *spelling* is a way to write a value: a decimal mark for numbers, or an order of day, month and year for dates.
"""
