"""How fast the encoders and replay are, beside other ways of running the same models."""
