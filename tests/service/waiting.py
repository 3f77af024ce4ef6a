import time


def wait_until(condition, seconds=90):
    """The condition's first true value. The limit is generous, for a loaded machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
