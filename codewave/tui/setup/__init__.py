"""The questions of a first run: which model to use, and whether to trust the folder."""
