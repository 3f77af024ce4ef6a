"""The networks that turn one sensor into tokens."""
