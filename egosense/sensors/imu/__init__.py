"""What IMU columns mean, and logs read into one unit system."""
