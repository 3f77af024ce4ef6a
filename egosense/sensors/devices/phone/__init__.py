"""A phone as the IMU, through the HTTP push of the Sensor Logger app."""
