"""The kinds of outcome, one a file, and how a column is read as one."""
