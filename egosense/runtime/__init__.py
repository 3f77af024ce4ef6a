"""From samples to events."""
