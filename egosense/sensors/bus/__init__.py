"""Chunks between processes and machines, over ZeroMQ."""
