"""The synthetic recordings, and bundles made from them, once for the whole run."""

from functools import partial
from types import SimpleNamespace

import pytest

from egosense.training.train import train
from egosense.training.workspace import Request
from tests.training.made_up import small_config
from tests.training.synthetic import write_manifest, write_recordings, write_small_bundle


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic")
    rows = write_recordings(folder)
    base = write_small_bundle(tmp_path_factory.mktemp("base"))
    return SimpleNamespace(
        rows=rows,
        manifest=write_manifest(folder / "manifest.csv", rows),
        base=base,
        cache=tmp_path_factory.mktemp("cache"),
        request=partial(Request, base=base, config=small_config(), backend="onnxruntime"),
    )


@pytest.fixture
def request_for(synthetic, monkeypatch):
    """Makes a command's options. The features stay out of the developer's cache."""
    monkeypatch.setenv("EGOSENSE_CACHE", str(synthetic.cache))
    return synthetic.request


@pytest.fixture(scope="session")
def trained(synthetic, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOSENSE_CACHE", str(synthetic.cache))
        return train(synthetic.manifest, tmp_path_factory.mktemp("trained"), synthetic.request())
