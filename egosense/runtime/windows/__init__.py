"""From chunks to windows, and from windows to the tokens of each sensor."""
