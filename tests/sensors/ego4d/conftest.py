import pytest

from tests.sensors.ego4d.download import build


@pytest.fixture(scope="package")
def root(tmp_path_factory):
    """It may lie on a read-only disk, so no test may find it changed."""
    root = build(tmp_path_factory.mktemp("ego4d"))
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    yield root
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before
