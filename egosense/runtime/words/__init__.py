"""From words to vectors that can be compared with pictures."""
