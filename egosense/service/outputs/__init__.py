"""Where results go: the terminal, files and MQTT."""
