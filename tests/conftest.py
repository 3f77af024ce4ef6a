import os
import time
from pathlib import Path

import pytest
from hypothesis import settings

from tests.needs import need

pytest_plugins = [
    "tests.cli.command",
    "tests.day",
    "tests.patient_clock",
    "tests.virtual_devices.fixtures",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Among workers, tests that share a costly fixture stay together, and the long go first."""
    if config.getoption("loadgroup", False):
        items.sort(key=lambda item: not item.nodeid.startswith("tests/training"))
        for item in items:
            group = "trained" if "trained" in item.fixturenames else item.nodeid.partition("::")[0]
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the developer's own library or settings."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EGOSENSE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The public recordings that docs/benchmarks.md lists."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("EGOSENSE_DATA", default))
    need(folder.is_dir(), f"no recordings in {folder}; set EGOSENSE_DATA")
    return folder


@pytest.fixture(scope="session")
def default_bundle():
    from egosense.api.bundles import default_bundle

    return default_bundle()


@pytest.fixture(scope="session")
def model(default_bundle):
    from egosense.runtime.embedding.model import Model

    with Model(default_bundle, "onnxruntime") as loaded:
        yield loaded


@pytest.fixture
def in_zone():
    """Call it with a name such as "America/New_York" to set this process's time zone."""
    with pytest.MonkeyPatch.context() as patch:

        def move(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        yield move
    time.tzset()
