"""What `bench` and `doctor` measure."""
