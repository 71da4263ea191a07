"""Where a table is shown: a pipe, a terminal or a notebook."""
