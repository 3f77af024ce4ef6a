"""The papers' tables, for any manifest."""
