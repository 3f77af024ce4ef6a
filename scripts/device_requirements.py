"""Prints what a device needs to run a bundle: the dependencies above "What makes a bundle".

A JetPack's own OpenCV (with GStreamer) or GPU build of ONNX Runtime must not be hidden by PyPI's,
so a package whose module the system already has is left out.
"""

import importlib.util
import re
import sys
from importlib import metadata
from pathlib import Path

MODULES = {"opencv-python-headless": "cv2", "onnxruntime": "onnxruntime"}


def system_has(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    return bool(spec and spec.origin and not Path(spec.origin).is_relative_to(sys.prefix))


def main() -> None:
    project = (Path(__file__).parents[1] / "pyproject.toml").read_text()
    listed = project.partition("# What runs a bundle")[2].partition("# What makes a bundle")[0]
    borrowed = {package for package, module in MODULES.items() if system_has(module)}
    for requirement, package in re.findall(r'^\s*"(([\w-]+).*)",$', listed, re.MULTILINE):
        if package not in borrowed:
            print(requirement)
    outside = [path for path in sys.path if not Path(path).is_relative_to(sys.prefix)]
    versions = [found.version for found in metadata.distributions(name="numpy", path=outside)]
    # Modules that were compiled against NumPy 1 do not load beside NumPy 2.
    if borrowed and versions and versions[0].startswith("1."):
        print("numpy<2")


main()
