"""As `sitecustomize`, it makes a virtual camera the webcam whose device file is beside it."""

import os
import sys
from pathlib import Path

if sys.orig_argv[-1] == "video":
    import cv2

    from egosense.sensors.devices import camera

    open_capture = cv2.VideoCapture
    camera.DEVICE_FOLDER = Path(__file__).parent
    cv2.VideoCapture = lambda index: open_capture(os.environ["WEBCAM_URL"])
