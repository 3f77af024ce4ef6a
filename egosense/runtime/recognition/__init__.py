"""From tokens to scores and events."""
