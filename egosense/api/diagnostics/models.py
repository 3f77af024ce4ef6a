"""Checks a bundle's models, on each backend."""

from collections.abc import Iterator
from contextlib import closing

from egosense.api.diagnostics.finding import Finding
from egosense.errors import InputError
from egosense.library.activities import list_activities
from egosense.library.store import LibraryStore
from egosense.runtime.backends.choose import CPU, OPENVINO, TENSORRT_FIX, every_backend
from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.openvino import suits_openvino
from egosense.runtime.backends.reference import load_cases, worst_error
from egosense.runtime.backends.spec import Backend, BackendError, GraphSpec
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.calibration import Calibration
from egosense.runtime.words.embed import embed_afresh
from egosense.runtime.words.prompts import embed_wordings

WHEN_ABSENT = {
    "tensorrt": TENSORRT_FIX,
    "onnxruntime cuda": "On an NVIDIA GPU with no TensorRT, install it in place of onnxruntime.",
    OPENVINO: "Nothing needs it. ONNX Runtime encodes the frames instead.",
}


def window_graphs(bundle: Bundle, backend: str = CPU) -> list[GraphSpec]:
    """Those that a backend runs. Words are embedded apart, once, on the CPU."""
    graphs = [bundle.locate(name)[1] for name in bundle.graph_names if name != "words"]
    if backend == OPENVINO:
        return list(filter(suits_openvino, graphs))
    return [spec for spec in graphs if backend == CPU or not spec.cpu_only]


def check_models(bundle: Bundle) -> Iterator[Finding]:
    try:
        caution = Calibration.of(bundle).caution()
        for name in bundle.graph_names:
            verify_files(*bundle.locate(name))
    except InputError as error:
        yield Finding("fail", "bundle", str(error))
        return
    yield Finding("ok", "bundle", f"{bundle.folder}: every file matches its checksum")
    if caution:
        yield Finding("note", "thresholds", caution)
    yield check_words(bundle)
    for name, open_one in every_backend().items():
        try:
            backend = open_one()
        except BackendError as error:
            yield Finding("note", name, str(error), WHEN_ABSENT[name])
            continue
        with closing(backend):
            for spec in window_graphs(bundle, name):
                try:
                    yield check_graph(backend, bundle, spec)
                except BackendError as error:
                    fix = "Upgrade that backend and its driver, or make the bundle again."
                    yield Finding("fail", f"{spec.name} model", str(error), fix)


def embed_all_words(bundle: Bundle) -> int:
    """Fills the cache, so that the first `run` need not. Returns how many there are."""
    known = Calibration.of(bundle).known_words
    wordings = [w for each in list_activities(bundle, LibraryStore()) for w in each.wordings]
    embed_wordings(bundle, [wording for wording in wordings if wording not in known])
    return len(wordings)


def check_words(bundle: Bundle) -> Finding:
    try:
        embed_afresh(bundle, ["a test"])
    except InputError as error:
        return Finding("fail", "words model", str(error))
    return Finding("ok", "words model", "onnxruntime fp32, agrees with its reference")


def check_graph(backend: Backend, bundle: Bundle, spec: GraphSpec) -> Finding:
    """Loading it also builds its engine, where the backend has engines."""
    folder, _ = bundle.locate(spec.name)
    graph = backend.load(folder, spec)
    error = worst_error(graph, load_cases(folder / spec.reference))
    # For unit vectors, this is the cosine.
    agreement = 1 - error**2 / 2
    detail = f"{graph.description}, agreement with its reference {agreement:.4f}"
    return Finding("ok", f"{spec.name} model", detail)
