"""The accuracy figures of docs/accuracy.md, with the default bundle and settings."""
