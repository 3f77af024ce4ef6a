"""The ways of running one encoder that are compared. Each imports only its own library."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import structs

from egosense.api.bundles import default_bundle
from egosense.folders import cache_folder
from egosense.runtime.backends.choose import open_backend

Encode = Callable[[np.ndarray], np.ndarray]

INPUT_NAMES = {"video": "frames", "audio": "mel"}


def pytorch(sensor: str, threads: int) -> Encode:
    import torch
    import transformers

    from egosense.models.encoders import pinned, siglip, whisper
    from egosense.training.export.download import fetch

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(threads)
    siglip_folder, whisper_folder = map(fetch, [pinned.SIGLIP, pinned.WHISPER])
    model = (
        siglip.SiglipFrames(siglip_folder)
        if sensor == "video"
        else whisper.WhisperSounds(whisper_folder)
    )

    @torch.inference_mode()
    def encode(inputs: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(inputs)).numpy()

    return encode


def egosense(
    sensor: str, threads: int, *, int8: bool = True, backend: str = "onnxruntime"
) -> Encode:
    bundle = default_bundle()
    spec = bundle.manifest.graphs[sensor]
    spec = spec if int8 else structs.replace(spec, int8_file=None)
    graph = open_backend(backend, threads=threads, low_latency=True).load(bundle.folder, spec)
    return lambda inputs: graph.run({INPUT_NAMES[sensor]: inputs})["tokens"]


def openvino(sensor: str, threads: int, *, int8: bool = False, rest: str = "f32") -> Encode:
    """`rest` is the type of whatever is not int8."""
    # Without this module, OpenVINO and NNCF have no way to send telemetry.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    bundle, core = default_bundle(), ov.Core()
    spec = bundle.manifest.graphs[sensor]
    model = core.read_model(bundle.folder / spec.file)
    model.reshape([1, 224, 224, 3] if sensor == "video" else [1, 80, 500])
    if int8:
        path = (
            cache_folder()
            / "benchmarks"
            / f"{spec.digests[spec.file][:12]}-{ov.__version__[:6]}.xml"
        )
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            ov.save_model(_quantised(model, sensor), path, compress_to_fp16=False)
        model = core.read_model(path)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": rest,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs)[0]


def _quantised(model: object, sensor: str) -> object:
    """NNCF's own recipe for transformers, SmoothQuant included, on egosense's calibration set."""
    import nncf

    from egosense.training.export import samples

    if sensor == "video":
        inputs = [picture[np.newaxis] for picture in samples.calibration_pictures(size=224)]
    else:
        inputs = samples.calibration_sounds()
    return nncf.quantize(model, nncf.Dataset(inputs), model_type=nncf.ModelType.TRANSFORMER)


CONTENDERS: dict[str, Callable[[str, int], Encode]] = {
    "PyTorch fp32": pytorch,
    "ONNX Runtime fp32": partial(egosense, int8=False),
    "OpenVINO fp32": openvino,
    "OpenVINO int8": partial(openvino, int8=True),
    "OpenVINO int8 + bf16": partial(openvino, int8=True, rest="bf16"),
    "egosense, live": egosense,
    "egosense, a long video": partial(egosense, backend="openvino"),
}
