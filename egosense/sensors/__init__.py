"""What makes stamped samples: devices, files and the bus between processes."""
