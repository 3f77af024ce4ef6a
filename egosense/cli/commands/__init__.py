"""One module for each group of commands. Each has an `app`, and imports its work lazily."""
