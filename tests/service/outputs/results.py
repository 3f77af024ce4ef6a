"""Results for the outputs to write."""

from egosense.runtime.results import EventEnd, EventStart, WindowResult


def window(end, activity=None, *, source="walk.mp4", sensors=("video",)):
    scores = {activity or "cooking": 0.9 if activity else 0.1} if sensors else {}
    return WindowResult(source, max(0.0, end - 5), end, sensors, activity, scores)


def start(time, activity, *, source="walk.mp4", id="e1"):
    return EventStart(source, id, activity, time, "a1", time + 1, 0.8, {"video": 2.0})


def end(time, activity, *, source="walk.mp4", id="e1"):
    return EventEnd(source, id, activity, time, "stopped", "a1", time + 1, 0.9)


def recording(activity="walking", *, source="walk.mp4"):
    """Ten seconds, with the activity from 1 s to 8.5 s."""
    return [
        window(1.0, source=source),
        window(2.0, activity, source=source),
        start(1.0, activity, source=source),
        window(10.0, source=source),
        end(8.5, activity, source=source),
    ]
