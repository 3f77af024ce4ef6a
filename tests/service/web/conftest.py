from tests.service.conftest import devices, run  # noqa: F401
