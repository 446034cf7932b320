"""A tree as arrays, and the files and folders that hold trees."""
