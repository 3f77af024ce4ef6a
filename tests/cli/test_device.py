"""A machine that is handed a bundle: no PyTorch, an empty cache and no network."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import skimage.data
from PIL import Image

# Python runs this at start-up, in child processes too.
SITE = """
import sys
for name in ("torch", "transformers", "accelerate", "huggingface_hub", "onnxscript", "safetensors"):
    sys.modules[name] = None

def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise SystemExit(f"used the network: {arguments}")

sys.addaudithook(forbid_network)
"""


def egosense(*arguments, **env):
    command = [sys.executable, "-m", "egosense", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def device(default_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("device")
    built = egosense("build", "--out", folder / "bundle", EGOSENSE_HOME=str(folder / "home"))
    assert built.returncode == 0, built.stderr
    assert "video model: " in built.stdout
    (folder / "sitecustomize.py").write_text(SITE)
    Image.fromarray(skimage.data.chelsea()).save(folder / "cat.png")
    yield folder
    shutil.rmtree(folder)


def on(device, *arguments):
    return egosense(*arguments, PYTHONPATH=str(device), EGOSENSE_CACHE=str(device / "cache"))


def test_a_copied_bundle_recognises_new_words(device):
    words = ["--activities", "welding,stroking a tabby cat"]
    result = on(
        device, "replay", device / "cat.png", "--json", "--bundle", device / "bundle", *words
    )
    assert result.returncode == 0, result.stderr
    scores = json.loads(result.stdout.splitlines()[0])["scores"]
    assert scores["stroking a tabby cat"] > 10 * scores["welding"]


def test_without_a_bundle_it_says_how_to_get_one(device):
    result = on(device, "replay", device / "cat.png")
    assert result.returncode == 2
    assert "egosense build --out" in result.stderr
    assert "Traceback" not in result.stderr


def test_doctor_passes_a_whole_bundle_and_names_a_damaged_file(device):
    arguments = ["doctor", "--bundle", device / "bundle", "--camera", "none", "--mic", "none"]
    whole = on(device, *arguments, "--json")
    assert whole.returncode == 0, whole.stdout + whole.stderr
    findings = map(json.loads, whole.stdout.splitlines())
    passed = {finding["subject"] for finding in findings if finding["status"] == "ok"}
    assert passed >= {"bundle", "video model", "audio model", "words model", "library"}

    path = device / "bundle" / "audio.int8.onnx"
    content = path.read_bytes()
    path.write_bytes(content[:-1])
    damaged = on(device, *arguments)
    path.write_bytes(content)
    assert damaged.returncode == 1
    assert "audio.int8.onnx is damaged" in damaged.stdout


def test_make_device_installs_nothing_that_needs_torch(request):
    script = request.config.rootpath / "scripts" / "device_requirements.py"
    listed = subprocess.check_output([sys.executable, script], text=True)
    assert all(name in listed for name in ("numpy", "sentencepiece", "pyzmq"))
    assert not any(name in listed for name in ("torch", "transformers", "accelerate"))
