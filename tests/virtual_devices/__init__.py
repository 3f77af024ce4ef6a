"""Stand-ins for hardware, which the real OpenCV, PortAudio and pyserial open.

Each starts streaming when made, and has `freeze`, `unplug`, `plug` and `close`.
"""
