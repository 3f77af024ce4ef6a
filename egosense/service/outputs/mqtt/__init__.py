"""Events and state on an MQTT broker, in a form that Home Assistant discovers."""
