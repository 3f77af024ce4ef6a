import pytest

from tests.service.running import Running


@pytest.fixture
def devices(virtual_camera, virtual_microphone, virtual_imu):
    """The options that make `run` use all three virtual devices."""
    seeing_and_hearing = "--camera", virtual_camera.url, "--mic", virtual_microphone.name
    # The board prints its header once, which a second run would miss.
    columns = "--imu-columns", "t,ax,ay,az,gx,gy,gz", "--imu-units", "g,deg/s"
    return *seeing_and_hearing, "--imu", virtual_imu.port, *columns


@pytest.fixture
def run(default_bundle, home):
    """Starts `egosense run`, for a `with` block."""

    def start(*options, environment=None):
        return Running(
            "run",
            "--port",
            0,
            "--window",
            2,
            "--hop",
            0.5,
            *options,
            home=home,
            environment=environment,
        )

    return start


@pytest.fixture
def imu_only(virtual_imu):
    return "--sensors", "imu", "--imu", virtual_imu.port
