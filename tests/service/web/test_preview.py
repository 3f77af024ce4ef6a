import io

import pytest
from PIL import Image

from egosense.sensors.bus import wire
from egosense.sensors.opening import open_source
from egosense.service.web.preview import Preview


@pytest.mark.parametrize("size", [(90, 160), (160, 90), (120, 120)])
def test_a_picture_that_was_squeezed_for_the_model_is_previewed_in_its_own_shape(size, tmp_path):
    Image.new("RGB", size).save(tmp_path / "a.png")
    (frame,) = open_source(str(tmp_path / "a.png")).chunks()
    preview = Preview()
    preview.chunks.append(wire.to_chunk(wire.to_message(frame, stream=0, seq=0)))
    shown = Image.open(io.BytesIO(preview.drain({"video"})[0]))
    assert shown.width / shown.height == pytest.approx(size[0] / size[1], rel=0.02)
