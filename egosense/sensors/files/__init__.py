"""Recordings on disk, read as chunks."""
