import os

import pytest


def need(present, reason):
    """Skip for want of a system package or data, except in CI, which must have them all."""
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
