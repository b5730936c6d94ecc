"""Reading a table as people save it: from the bytes of a file to typed columns."""
