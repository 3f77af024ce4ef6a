"""Activities and their examples: what the user taught, and the catalog that is in force."""
