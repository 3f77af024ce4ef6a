"""The live loop over a feed and a recognizer, and the ways to steer it."""
