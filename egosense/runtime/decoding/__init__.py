"""Scores over time to what was going on: one model (hmm.py), decoded live or with hindsight."""
