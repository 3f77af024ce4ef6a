import time

PATIENCE_SECONDS = 30


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def collect(feed, enough):
    """Chunks from a feed, until `enough(chunks)`."""
    chunks = []

    def receive():
        chunks.extend(feed.receive(timeout_seconds=0.02))
        return enough(chunks)

    wait_until(receive, "chunks")
    return chunks


def from_each(*sensors, count=1):
    return lambda chunks: all(sum(c.sensor == one for c in chunks) >= count for one in sensors)


def wait_for_state(feed, state, *sensors):
    wait_until(lambda: all(feed.statuses()[one].state == state for one in sensors), state)
