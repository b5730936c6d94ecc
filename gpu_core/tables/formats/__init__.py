"""A reader for each format, which gives named columns. Those of a text format are not yet typed.

`compression` unpacks a file and `text` decodes it. Its format's reader describes it as a `Grid`, which `grid` cleans
into an `OpenTable`. `frames` opens tables that are in memory.
"""
