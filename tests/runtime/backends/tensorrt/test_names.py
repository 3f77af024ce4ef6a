"""Every TensorRT name that the product uses exists in NVIDIA's 10.3 and 11.4 bindings."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import onnx
import pytest
from msgspec import structs

from egosense.errors import InputError
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.files import digest_of
from tests.needs import need
from tests.runtime.backends.graphs import write_graph
from tests.runtime.backends.tensorrt.fake_tensorrt import TOUCHED

FIND_MISSING = """
import functools, sys, tensorrt_bindings
for name in sys.argv[1:]:
    try:
        functools.reduce(getattr, name.split("."), tensorrt_bindings)
    except AttributeError:
        print(name)
"""
OVERRIDDEN = ["ILogger.log"] + [
    f"IProgressMonitor.{name}" for name in ("phase_start", "step_complete", "phase_finish")
]


@pytest.fixture
def used_names(trt, tmp_path):
    spec = write_graph(tmp_path)
    with closing(open_backend("tensorrt")) as backend:
        backend.load(tmp_path, spec)
        # A graph that it cannot parse takes the other paths.
        model = onnx.load(tmp_path / spec.file)
        model.graph.node[0].domain = "unknown"
        onnx.save(model, tmp_path / spec.file)
        digests = spec.digests | {spec.file: digest_of(tmp_path / spec.file)}
        with suppress(InputError):
            backend.load(tmp_path, structs.replace(spec, digests=digests))
    assert {"OnnxParser.parse_from_file", "IExecutionContext.execute_async_v3"} < TOUCHED
    return [*sorted(TOUCHED), *OVERRIDDEN]


def write_empty_libraries(bindings, folder, major):
    """The bindings import if libraries of these names define the few symbols that they link."""
    symbols = subprocess.check_output(["nm", "-Du", bindings], text=True)
    functions = re.findall(r"U ((?:create|get|initLib)[A-Z]\w+)$", symbols, re.MULTILINE)
    source = "".join(f"void *{name}() {{ return 0; }}\n" for name in functions)
    for name in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / f"lib{name}.so.{major}"]
        subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize("major", [10, 11])
def test_the_real_bindings_have_every_name(used_names, tmp_path, major):
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        pytest.skip("the bindings are fetched for x86-64 Linux only")
    folder = Path(sys.prefix) / f"tensorrt-{major}"
    need(folder.is_dir(), f"no TensorRT {major} bindings; `make test` fetches them")
    need(shutil.which("gcc"), "no gcc")
    write_empty_libraries(folder / "tensorrt_bindings" / "tensorrt.so", tmp_path, major)
    missing = subprocess.check_output(
        [sys.executable, "-c", FIND_MISSING, *used_names, "Builder.invented"],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(folder)},
        text=True,
    )
    assert missing.split() == ["Builder.invented"]
