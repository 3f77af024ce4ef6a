"""Small media files whose right reading is plain: each frame's brightness tells its time."""

from datetime import datetime, timedelta
from fractions import Fraction

import av
import numpy as np
from PIL import Image

GREY_A_SECOND = 4


def clock_picture(seconds, *, width=64, height=48):
    """Red in its top left corner, and elsewhere a grey that rises with time."""
    picture = np.full((height, width, 3), 20 + round(GREY_A_SECOND * seconds) % 220, np.uint8)
    picture[: height // 3, : width // 4] = 255, 0, 0
    return picture


def shown_seconds(rgb):
    middle = len(rgb) // 2
    return (rgb[middle - 2 : middle + 2, middle - 2 : middle + 2].mean() - 20) / GREY_A_SECOND


def write_media(
    path,
    seconds=3,
    *,
    times=None,
    picture=clock_picture,
    codec="libx264",
    rotation=0,
    is_mirrored=False,
    sound_from=0,
    sound_codec="aac",
    options=None,
    b_frames=False,
    pixel_format="yuv420p",
    codec_options=None,
):
    """10 frames a second or one at each of `times`, and 440 Hz unless `sound_from` is None."""
    with av.open(str(path), "w", options=options or {}) as container:
        video = container.add_stream(codec, 10)
        encoder = video.codec_context
        encoder.height, encoder.width, _ = picture(0).shape
        encoder.time_base, encoder.gop_size = Fraction(1, 1000), 10
        encoder.thread_count, encoder.pix_fmt = 1, pixel_format
        quickly = {"deadline": "realtime", "cpu-used": "8"} if codec.startswith("libvpx") else {}
        encoder.options = {"crf": "10"} | quickly | (codec_options or {})
        if b_frames:
            encoder.options["x264-params"] = "bframes=3:b-adapt=0:scenecut=0"
        if rotation or is_mirrored:
            video.set_display_rotation(rotation, hflip=is_mirrored)
        audio = None if sound_from is None else container.add_stream(sound_codec, 16_000)
        for time in np.arange(0, seconds, 0.1) if times is None else times:
            frame = av.VideoFrame.from_ndarray(picture(time), format="rgb24")
            frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if audio:
            samples = np.arange(round(sound_from * 16_000), round(seconds * 16_000))
            tone = np.float32(0.5 * np.sin(2 * np.pi * 440 * samples / 16_000))
            frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]), "fltp", "stereo")
            frame.sample_rate, frame.pts = 16_000, samples[0]
            frame.time_base = Fraction(1, 16_000)
            container.mux(audio.encode(frame) + audio.encode(None))
    return path


def only(sensor, chunks):
    return [chunk for chunk in chunks if chunk.sensor == sensor]


def readings(source, **span):
    """A source's IMU as times, acceleration, and angular speed where there is any."""
    chunks = list(source.chunks(sensors=["imu"], **span))
    gyro = [chunk.gyro for chunk in chunks if chunk.gyro is not None]
    return (
        np.concatenate([chunk.times for chunk in chunks]),
        np.concatenate([chunk.accel for chunk in chunks]),
        np.concatenate(gyro) if gyro else None,
    )


def pitch(chunks):
    samples = np.concatenate([chunk.samples for chunk in chunks])
    return np.argmax(abs(np.fft.rfft(samples))) * chunks[0].rate / len(samples)


def write_photos(folder, seconds, *, first="2026-07-10 08:00:00"):
    """A photo of `clock_picture` at each of these times, which only its EXIF gives."""
    folder.mkdir(exist_ok=True)
    for number, time in enumerate(seconds):
        taken, exif = datetime.fromisoformat(first) + timedelta(seconds=time), Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d %H:%M:%S}"
        Image.fromarray(clock_picture(number)).save(folder / f"IMG_{number:04}.jpg", exif=exif)
    return folder
