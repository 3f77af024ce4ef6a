"""A live run saved as a folder of ordinary files, and read back."""
