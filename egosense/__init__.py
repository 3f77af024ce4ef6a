"""Live recognition of what a wearer is doing, from a camera, a microphone and an IMU."""
