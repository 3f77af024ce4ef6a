import sys

import pytest

from tests.runtime.backends.tensorrt.fake_cuda import FakeCuda
from tests.runtime.backends.tensorrt.fake_tensorrt import FakeTensorRt


@pytest.fixture
def cuda(monkeypatch, tmp_path):
    """Whatever a test does, it must end with all memory freed and the context popped."""
    fake = FakeCuda()
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "pycuda.driver", fake)
    yield fake
    assert not fake.memory
    assert not fake.pushed_on


@pytest.fixture
def trt(cuda, monkeypatch):
    fake = FakeTensorRt(cuda)
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    return fake
