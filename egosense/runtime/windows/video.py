"""Recent frames, each encoded at most once."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import wait

import numpy as np

from egosense.runtime.bundle import VideoSpec
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.frames import FrameEncoder
from egosense.runtime.windows.pictures import (
    USUAL_SECONDS,
    Attention,
    Frame,
    Picture,
    PictureChooser,
)
from egosense.runtime.windows.state import LIVE, STALE, STALE_SECONDS, WARMING_UP, SensorState
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats, VideoFrame

COVERED = SensorState("unusable", "the picture is blank or dark: is the lens covered?")


class VideoBuffer:
    def __init__(self, spec: VideoSpec, encoder: FrameEncoder, attention: Attention) -> None:
        """`attention` is the least that any frame gets."""
        self._spec, self._encoder, self._attention = spec, encoder, attention
        self._chooser = PictureChooser(spec.size, takes_all=not spec.skips_frames)
        self._frames: deque[Frame] = deque()
        # The spans that get more attention, by how much.
        self._attended: dict[Attention, tuple[float, float]] = {}
        # What was read ahead, until it fills a batch.
        self._gathered: dict[Picture, None] = {}
        # The photo that is standing: when it was taken, and its frame unless it is blank.
        self._photo: tuple[float, Frame | None] | None = None
        self._newest_time = -math.inf
        self.encoded_frames = 0
        self.dropped_frames = 0

    @property
    def batch_seconds(self) -> float:
        """How long a steady scene takes to fill one of the backend's batches."""
        return self._encoder.batch * 2 * math.ceil(USUAL_SECONDS)

    @property
    def has_frames(self) -> bool:
        return bool(self._frames)

    @single_threaded()
    def push(self, frame: VideoFrame) -> None:
        if frame.start <= self._newest_time:
            return
        self._newest_time = frame.start
        if frame.taken is None:
            last = self._frames[-1] if self._frames else None
            self._photo, new = None, self._chooser.next(frame, last)
        else:
            # A photo is encoded once however long it stands, and no motion leads up to it.
            if self._photo is None or self._photo[0] != frame.taken:
                self._photo = frame.taken, self._chooser.next(frame, None)
            new = self._photo[1]
        if new:
            self._frames.append(new._replace(time=frame.start))

    def attend(self, attention: Attention, since: float, until: float) -> None:
        """Look this closely at the frames of a span, those that have come and those to come."""
        first, last = self._attended.get(attention, (math.inf, -math.inf))
        self._attended[attention] = min(first, since) if last >= since else since, max(last, until)

    def state(self, now: float) -> SensorState:
        if self._newest_time == -math.inf:
            return WARMING_UP
        if now - self._newest_time > STALE_SECONDS:
            return STALE
        if not self._frames or now - self._frames[-1].time > STALE_SECONDS:
            return COVERED
        return LIVE

    def anticipate(self, since: float, until: float) -> None:
        """Begin on what doubt would ask of these frames. A token is used only if it then does."""
        ahead = [f.latest[Attention.DOUBTFUL] for f in self._frames if since <= f.time < until]
        missing = {p: None for p in ahead if p.time >= since and not p.token}
        if len(missing) >= self._encoder.batch:
            self._start(missing)

    def start_encoding(self) -> None:
        """Hand the newest frame to the encoder's threads, without waiting for its token."""
        if self._frames and not (picture := self._wanted(self._frames[-1])).token:
            self._gathered[picture] = None
            if len(self._gathered) >= self._encoder.batch:
                self._start(self._gathered)

    def encode_newest(self, count: int, *, optional: int) -> None:
        """Encode the newest of the waiting frames now, and drop the older ones: `count` of those
        that any attention needs, and `optional` of the rest, which are no loss.
        """
        steady = {frame.latest[Attention.STEADY] for frame in self._frames}
        waiting = self._waiting()
        needed = [picture for picture in waiting if picture in steady]
        others = [picture for picture in waiting if picture not in steady]
        self.dropped_frames += len(needed[:-count])
        if dropped := [*needed[:-count], *others[: max(len(others) - optional, 0)]]:
            for picture in dropped:
                picture.is_dropped = True
            self._frames = deque(f for f in self._frames if not self._wanted(f).is_dropped)
            waiting = self._waiting()
        self._start(waiting)
        wait([picture.token for picture in waiting if picture.token])

    def cut(self, start: float, end: float) -> Tokens | None:
        frames = [each for each in self._frames if start <= each.time < end or each.time == start]
        if not frames or end - frames[-1].time > STALE_SECONDS:
            return None
        times = np.array([frame.time - start for frame in frames], dtype=np.float32)
        wanted = [self._wanted(frame) for frame in frames]
        moved = np.array([frame.flow for frame in frames])
        if self._spec.scope == "window":
            return self._encode_together(times, wanted, moved)
        if missing := [picture for picture in wanted if not picture.token]:
            self._start([*missing, *self._gathered])
        for picture in wanted:
            picture.is_used = True
        return Tokens(times, np.array(_tokens(frames), np.float32), moved)

    def forget_before(self, time: float) -> None:
        while self._frames and self._frames[0].time < time:
            self._frames.popleft()

    def purge(self) -> None:
        self._frames.clear()
        self._gathered.clear()
        self._photo = None
        self._newest_time = -math.inf

    def _wanted(self, frame: Frame) -> Picture:
        """The picture that it is to be seen by, which is a dropped one only if all of its are."""
        spans = self._attended.items()
        most = max([self._attention, *(a for a, (low, high) in spans if low <= frame.time < high)])
        return next((p for p in frame.latest[most::-1] if not p.is_dropped), frame.latest[0])

    def _start(self, pictures: Iterable[Picture]) -> None:
        new = [picture for picture in dict.fromkeys(pictures) if not picture.token]
        self._gathered = {p: None for p in self._gathered if not (p.token or p in new)}
        if new and self._spec.scope == "frame":
            tokens = self._encoder.start([picture.pixels for picture in new], self)
            for picture, token in zip(new, tokens, strict=True):
                picture.token = token
            self.encoded_frames += len(new)

    def _waiting(self) -> list[Picture]:
        if self._spec.scope == "window":
            return []
        return [p for p in dict.fromkeys(map(self._wanted, self._frames)) if not p.token]

    def _encode_together(self, times: Floats, pictures: list[Picture], moved: Floats) -> Tokens:
        chosen = np.linspace(0, len(pictures) - 1, self._spec.frames).round().astype(int)
        values = self._encoder.encode([pictures[index].pixels() for index in chosen])
        self.encoded_frames += len(chosen)
        spread = np.linspace(times[0], times[-1], len(values), dtype=np.float32)
        by_token = np.array([part.sum(axis=0) for part in np.array_split(moved, len(values))])
        return Tokens(spread, values, by_token)


def _tokens(frames: Sequence[Frame]) -> list[Floats]:
    """Each frame borrows from the last encoded picture. Where a steady scene has left one out, it
    borrows from the next instead, so that a change shows no later for that.
    """
    pictures, after = [], None
    for frame in reversed(frames):
        before = next(picture for picture in reversed(frame.latest) if picture.is_used)
        after = before if before.time >= frame.time else after
        is_left_out = before.time < frame.latest[Attention.DOUBTFUL].time
        pictures.append(after if after and is_left_out else before)
    return [picture.token.result() for picture in reversed(pictures) if picture.token]
