"""On an Arm board with cores offline, PyPI's ONNX Runtime can abort the process that loads it."""

import subprocess
import sys
from pathlib import Path

from egosense.api.diagnostics.finding import Finding

CORES = Path("/sys/devices/system/cpu")
# Some releases abort on import, and others with the first session.
_TRIAL = """import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])"""


def check_offline_cores() -> Finding | None:
    """None if every core is online. Otherwise ONNX Runtime is tried in another process."""
    try:
        present, online = ((CORES / name).read_text().strip() for name in ("present", "online"))
    except OSError:
        return None
    if present == online:
        return None
    detail = f"of cores {present}, only {online} are online"
    if subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True).returncode >= 0:
        return Finding("ok", "cores", f"{detail}, which does not stop ONNX Runtime")
    fix = (
        "Bring every core online. On a Jetson, choose a power mode that has them all: "
        "`sudo nvpmodel -m NUMBER`, from the list in /etc/nvpmodel.conf."
    )
    return Finding("fail", "cores", f"{detail}, and ONNX Runtime aborts", fix)
