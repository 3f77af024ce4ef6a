"""What the user has taught, and the features kept from ordinary wear."""
