"""The driver behind the phone's web page: uploads in, chunks on this machine's clock out."""

import math
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import msgspec

from egosense.sensors.bus import wire
from egosense.sensors.chunks import Chunk, ImuChunk, delayed
from egosense.sensors.feed import Notice
from egosense.sensors.names import Sensor
from egosense.sensors.phone.admission import Admission, Refusal

DEVICE = "phone"
MAX_UPLOAD_BYTES = 512 << 10
# The page uploads eight times a second.
SILENT_SECONDS = 1.5
_HOLD_SECONDS = 3.0
# Late sound and motion still fill a window. A late picture would be previewed as the present.
_MAX_AGE_SECONDS: dict[Sensor, float] = {"video": 1.25, "audio": 5.0, "imu": 5.0}
# Safari gives Core Motion's acceleration, which points down. An iPad calls itself a Macintosh.
_IOS = re.compile("iPhone|iPad|iPod|Macintosh")

Problem = Literal["stopped", "opening", "hidden", "denied", "missing", "interrupted", "slow"]
_REASONS: dict[Problem, str] = {
    "stopped": "Tap Start on the phone.",
    "opening": "Waiting for the phone's {}. Allow it if the phone asks.",
    "hidden": "The phone's screen is locked, or its page is not in front.",
    "denied": "The phone refused permission for its {}. Tap Ask again on the phone, or allow it "
    "in the site's settings. Safari asks about motion again only after it has been quit.",
    "missing": "The phone's browser finds no {}.",
    "interrupted": "The phone's {} gives nothing. Another app or a call may be using it.",
    "slow": "The network is too slow for the phone's {}. It is tried again by itself.",
}
_PARTS = {"video": "camera", "audio": "microphone", "imu": "motion sensor"}
_WAITING = "Waiting for the phone. Scan the code, then tap Start."
_LOST = "The phone cannot be reached. Check its Wi-Fi, and that its page is open."
_REVOKED = "The phone's access was revoked. Scan the new code."


class Upload(msgspec.Struct):
    """Times are on the phone's one clock, except the first of `echo`."""

    sent: wire.Time
    # This machine's time in the last reply, and when the phone got that.
    echo: tuple[wire.Time, wire.Time] | None = None
    messages: Annotated[list[wire.Video | wire.Audio | wire.Imu], msgspec.Meta(max_length=200)] = []
    # Absent from an upload of a picture, which travels apart from the rest.
    problems: dict[Sensor, Problem] | None = None
    # What the wearer has switched since the last reply, and how many seconds before `sent`.
    switches: dict[Sensor, tuple[bool, Annotated[float, msgspec.Meta(ge=0, le=1e10)]]] = {}


@dataclass
class _PageLoad:
    """What is known of one load of the page."""

    # Added to the phone's times.
    offset: float = math.inf
    # What that is at the least, once a reply has come back.
    least_offset: float = -math.inf
    # Multiplies its acceleration.
    sign: int = 1
    problems: dict[Sensor, Problem] = field(default_factory=dict)
    reported_at: float = -math.inf
    next_seq: dict[Sensor, int] = field(default_factory=dict)

    def synchronise(self, upload: Upload, arrival: float) -> None:
        """No message arrives before it was sent, which bounds the offset from both sides.

        Moving it only when a bound is broken follows drift and jumps, and ignores congestion.
        """
        least = upload.echo[0] - upload.echo[1] if upload.echo else -math.inf
        self.offset = min(max(self.offset, least), arrival - upload.sent)
        self.least_offset = min(max(self.least_offset, least), self.offset)


class PageDriver:
    def __init__(self, sensors: Collection[Sensor], *, sign: str = "auto") -> None:
        self.sensors, self._sign = sensors, sign
        self._admission = Admission(hold_seconds=_HOLD_SECONDS)
        self._load = _PageLoad()
        self._ready: list[tuple[Sensor, Chunk | Notice]] = []
        self._invitation = _WAITING

    def receive(self, body: bytes, *, page: str, user_agent: str, now: float) -> Upload:
        """Raises `Refusal`. `page` is a random name for one load of the page."""
        # A page that is stopped or hidden sends nothing, and so keeps no place.
        if any(self._load.problems.get(s) not in ("stopped", "hidden") for s in self.sensors):
            self._admission.check_phone(page, now)
        self._admission.check_rate(now)
        upload, chunks = _decode(body)
        if page != self._admission.phone:
            self._load = _PageLoad(problems=dict.fromkeys(self.sensors, "stopped"))
        self._admission.admit(page, now)
        self._invitation = _WAITING
        load = self._load
        load.synchronise(upload, now)
        is_ios = self._sign == "ios" or (self._sign == "auto" and _IOS.search(user_agent))
        load.sign = -1 if is_ios else 1
        for message, chunk in zip(upload.messages, chunks, strict=True):
            if isinstance(chunk, ImuChunk):
                chunk = replace(chunk, accel=load.sign * chunk.accel)
            self._accept(delayed(chunk, load.offset), message.seq, now)
        # An upload that the page gave up on can still arrive, after its successor.
        if upload.problems is None or upload.sent < load.reported_at:
            return Upload(upload.sent)
        load.problems, load.reported_at = upload.problems, upload.sent
        return upload

    @property
    def zero(self) -> float:
        """The Unix time of the latest page's second 0."""
        return time.time() - time.monotonic() + self._load.offset

    def earliest(self, seconds: float) -> float:
        """The Unix time that the page's second was at the earliest, as far as that is known."""
        doubt = self._load.offset - self._load.least_offset
        return self.zero + seconds - (doubt if math.isfinite(doubt) else 0)

    @property
    def sign(self) -> int:
        return self._load.sign

    def revoke(self) -> None:
        self._admission, self._invitation = Admission(hold_seconds=_HOLD_SECONDS), _REVOKED

    def poll(self, now: float) -> Iterator[tuple[Sensor, Chunk | Notice]]:
        """The chunks since the last call, then each sensor's state."""
        ready, self._ready = self._ready, []
        yield from ready
        yield from ((sensor, self.notice(sensor, now)) for sensor in self.sensors)

    def notice(self, sensor: Sensor, now: float) -> Notice:
        problem = self._load.problems.get(sensor)
        is_silent = now - self._admission.heard_at > SILENT_SECONDS
        if self._admission.phone is None or (is_silent and problem == "stopped"):
            return Notice("starting", DEVICE, self._invitation)
        # A locked phone soon falls silent too.
        if is_silent and problem != "hidden":
            return Notice("failed", DEVICE, _LOST)
        if problem is None:
            return Notice("streaming", DEVICE)
        reason = _REASONS[problem].format(_PARTS[sensor])
        return Notice("starting" if problem in ("stopped", "opening") else "failed", DEVICE, reason)

    def _accept(self, chunk: Chunk, seq: int, now: float) -> None:
        sensor = chunk.sensor
        lost = seq - self._load.next_seq.get(sensor, seq)
        # The page sends again whatever it got no reply to.
        if sensor not in self.sensors or lost < 0:
            return
        self._load.next_seq[sensor] = seq + 1
        is_late = now - chunk.end > _MAX_AGE_SECONDS[sensor]
        if lost or is_late:
            notice = replace(self.notice(sensor, now), lost_chunks=min(lost, 10**6) + is_late)
            self._ready.append((sensor, notice))
        if not is_late:
            self._ready.append((sensor, chunk))


def _decode(body: bytes) -> tuple[Upload, list[Chunk]]:
    try:
        upload = msgspec.msgpack.decode(body, type=Upload)
        if sum(isinstance(message, wire.Video) for message in upload.messages) > 1:
            raise ValueError("It holds more than one picture.")
        chunks = [wire.to_chunk(message) for message in upload.messages]
        # One stamp from the future would hide all that follow it.
        if any(chunk.end > upload.sent + 0.25 for chunk in chunks):
            raise ValueError("A sample is stamped after it was sent.")
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise Refusal(400, f"This upload is malformed: {error}") from None
    return upload, chunks
