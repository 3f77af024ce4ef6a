"""A small tree in the layout that Ego4D documents, with each of its known defects."""

import json
import shutil

import numpy as np

from tests.sensors.media import clock_picture, write_media

IMU_HEADER = (
    "component_idx,component_timestamp_ms,canonical_timestamp_ms,"
    "gyro_x,gyro_y,gyro_z,accl_x,accl_y,accl_z"
)
CHOPPING = '"cut_/_chop_/_slice_a_vegetable,_fruit,_or_meat"'
WASHING = "wash_dishes_/_utensils_/_bakeware_etc."
STIRRING = "stir_/_mix_food_while_cooking"
MIXING = "stir_/_mix_ingredients_in_a_bowl_or_pan_(before_cooking)"
TALKING = "converse_/_interact_with_someone"
WEEDING = "remove_weeds_from_ground"


def imu_rows(seconds):
    """gyro_x tells the time."""
    return [
        f"0,{at * 1000:.1f},{at * 1000:.1f},{at / 100:.4f},0.02,0.03,0.5,{np.sin(at):.4f},9.7"
        for at in np.arange(0, seconds, 0.02)
    ]


def faulty_imu_rows(seconds):
    """Null, unordered and absurd times, a gap from 20 to 25 s, and no acceleration from 30 s."""
    rows = imu_rows(seconds)
    nulls = ["0,5.0,,9,9,9,9,9,9"] * 700
    absurd = [f"0,1,{at},9,9,9,9,9,9" for at in (-1e9, *(1e15 + np.arange(900)))]
    gyro_only = [row.rsplit(",", 3)[0] + ",,," for row in rows[1500:]]
    return nulls + rows[500:1000] + absurd + rows[:500] + rows[1250:1500] + gyro_only


def stereo_picture(seconds):
    return np.hstack([clock_picture(seconds), np.full((48, 64, 3), (0, 0, 255), np.uint8)])


def video(uid, wearer, *, imu=True, audio=True, stereo=False, redacted=()):
    return {
        "video_uid": uid,
        "duration_sec": 40.0,
        "scenarios": ["Cooking"],
        "video_metadata": {
            "fps": 30.0,
            "audio_start_sec": 0.0 if audio else None,
            "audio_duration_sec": 40.0 if audio else None,
        },
        "fb_participant_id": wearer,
        "is_stereo": stereo,
        "has_imu": imu,
        "video_components": [],
        "has_redacted_regions": bool(redacted),
        "redacted_intervals": [{"start_sec": start, "end_sec": end} for start, end in redacted],
        "gaps": None,
    }


def annotated(uid, start, end, *annotators):
    def label(name, first, last, primary=True):
        times = {"start_time": first - start, "end_time": last - start}
        return times | {
            "label": name,
            "primary": primary,
            "video_start_time": first,
            "video_end_time": last,
        }

    return {
        "clip_uid": uid,
        "video_start_sec": start,
        "video_end_sec": end,
        "annotations": [{"labels": [label(*one) for one in labels]} for labels in annotators],
    }


def build(root):
    folder = root / "v2"
    for name in ("full_scale", "video_540ss", "clips", "imu", "annotations"):
        (folder / name).mkdir(parents=True)
        (folder / name / "manifest.csv").write_text("video_uid,s3_path\n")

    def write(name, seconds=40, start=0, **options):
        options.setdefault("picture", lambda at: clock_picture(start + at))
        return write_media(folder / f"{name}.mp4", seconds, codec="libvpx-vp9", **options)

    whole = write("full_scale/kitchen")
    for name in ("tested", "same-wearer", "garden", "faulty", "twin-columns", "no-accel"):
        shutil.copy(whole, folder / "video_540ss" / f"{name}.mp4")
    shutil.copy(whole, folder / "full_scale" / "redacted.mp4")
    shutil.copy(whole, folder / "full_scale" / "imu-not-downloaded.mp4")
    write("clips/clip-only", 20, start=10)
    write("full_scale/stereo", 3, picture=stereo_picture, sound_from=None)
    write("full_scale/late-sound", 6, sound_from=2)
    (folder / "full_scale" / "empty.mp4").touch()
    (folder / "full_scale" / "cut.mp4").write_bytes(whole.read_bytes()[:5000])

    sound = ("kitchen", "tested", "same-wearer", "garden", "redacted", "parent")
    logs = dict.fromkeys(sound, imu_rows(40)) | {
        "faulty": faulty_imu_rows(40),
        "twin-columns": [row.rsplit(",", 1)[0] + "," + row.split(",")[7] for row in imu_rows(40)],
        "no-accel": [row.rsplit(",", 3)[0] + ",,," for row in imu_rows(40)],
    }
    for name, rows in logs.items():
        (folder / "imu" / f"{name}.csv").write_text("\n".join([IMU_HEADER, *rows]))

    wearers = {"kitchen": 1, "tested": 2, "same-wearer": 2, "garden": 3, "faulty": 4, "parent": 5}
    others = ("twin-columns", "no-accel", "imu-not-downloaded", "elsewhere", "empty", "cut")
    videos = [video(uid, wearer) for uid, wearer in (wearers | dict.fromkeys(others)).items()]
    videos += [
        video("redacted", 6, redacted=[(10, 20)]),
        video("stereo", 7, imu=False, audio=False, stereo=True),
        video("late-sound", 7, imu=False),
    ]
    clips = [
        {
            "clip_uid": "clip-only",
            "video_uid": "parent",
            "video_start_sec": 10,
            "video_end_sec": 30,
        },
        {
            "clip_uid": "in-kitchen",
            "video_uid": "kitchen",
            "video_start_sec": 5,
            "video_end_sec": 35,
        },
    ]
    (root / "ego4d.json").write_text(json.dumps({"videos": videos, "clips": clips}))

    moments = {
        "train": {
            "kitchen": annotated(
                "in-kitchen",
                5,
                35,
                [(STIRRING, 5, 12), (TALKING, 5, 35), (CHOPPING, 20, 35), (WASHING, 31, 35)],
                [(MIXING, 8, 15), (WASHING, 20, 25, False)],
            ),
            "parent": annotated("clip-only", 10, 30, [(WASHING, 15, 25)]),
            "same-wearer": annotated("c1", 0, 30, [(WASHING, 0, 10)]),
            "garden": annotated("c2", 0, 30, [(WEEDING, 0, 15), (WASHING, 20, 25)]),
            "faulty": annotated("c3", 0, 40, [(CHOPPING, 10, 40)]),
            "redacted": annotated("c4", 0, 40, [(WASHING, 5, 25)]),
            "elsewhere": annotated("c5", 0, 40, [(WASHING, 0, 5)]),
            "late-sound": annotated("c6", 0, 6, [(WASHING, 0, 5)]),
        },
        "val": {"tested": annotated("c7", 0, 30, [(WASHING, 0, 10), (CHOPPING, 15, 18)])},
    }
    for split, by_video in moments.items():
        listed = [{"video_uid": uid, "clips": [clip]} for uid, clip in by_video.items()]
        (folder / "annotations" / f"moments_{split}.json").write_text(
            json.dumps({"videos": listed})
        )
    return root
