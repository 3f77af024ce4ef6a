"""Results for the outputs to write."""

from egosense.runtime.results import EventEnd, EventStart, WindowResult


def window(end, activity=None, *, source="walk.mp4", sensors=("video",), **tracks):
    scores = {activity or "cooking": 0.9 if activity else 0.1} if sensors else {}
    return WindowResult(source, max(0.0, end - 5), end, sensors, activity, scores, tracks=tracks)


def start(time, activity, *, source="walk.mp4", id="e1", track="task"):
    return EventStart(source, id, activity, time, "a1", time + 1, 0.8, {"video": 2.0}, track=track)


def end(time, activity, *, source="walk.mp4", id="e1", track="task"):
    return EventEnd(source, id, activity, time, "stopped", "a1", time + 1, 0.9, track=track)


def recording(activity="walking", *, source="walk.mp4"):
    """Ten seconds, with the activity from 1 s to 8.5 s."""
    return [
        window(1.0, source=source),
        window(2.0, activity, source=source),
        start(1.0, activity, source=source),
        window(10.0, source=source),
        end(8.5, activity, source=source),
    ]


def outing():
    """30 s: still in the kitchen, then a walk in the street from 8 s, with talk from 15 to 20 s.

    The windows know of the walk only from 11 s, and its event is dated back.
    """
    results = []
    for second in range(1, 31):
        place = "kitchen" if second <= 12 else "street"
        body = "still" if second <= 10 else "walking"
        results.append(window(second, "walking" if second > 10 else None, body=body, place=place))
        results += {
            11: [start(8, "walking", track="body")],
            17: [start(15, "talking", id="e2", track="sound")],
            22: [end(20, "talking", id="e2", track="sound")],
            30: [end(30, "walking", track="body")],
        }.get(second, [])
    return results
