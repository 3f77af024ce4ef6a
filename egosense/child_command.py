"""Starting another Python that imports what this one does."""

import sys


def command_to_call(module: str, function: str) -> list[str]:
    """Unlike with `-m`, a `serial.py` in the user's working folder shadows nothing."""
    path = [str(entry) for entry in sys.path]
    code = f"import sys; sys.path = {path!r}; from {module} import {function}; {function}()"
    return [sys.executable, "-c", code]
