from egosense.journal.sources import begins_with, described, reopened
from egosense.sensors.opening import open_source
from tests.sensors.media import write_media, write_photos


def test_a_log_that_grew_is_told_from_another_at_its_path(tmp_path):
    def write(rows, z):
        lines = (f"{row / 50},0.1,0.2,{z}\n" for row in range(rows))
        (tmp_path / "a.csv").write_text("t,ax,ay,az\n" + "".join(lines))
        return open_source(str(tmp_path / "a.csv"))

    first = described(write(100, 9.8), 0)
    assert begins_with(write(200, 9.8), first.digest, first.size)
    assert not begins_with(write(200, 9.7), first.digest, first.size)
    assert not begins_with(write(50, 9.8), first.digest, first.size)


def test_a_folder_of_photos_that_grew_is_the_same_recording(tmp_path):
    first = described(open_source(str(write_photos(tmp_path, [0, 30]))), 0)
    assert reopened(first).duration == 60
    assert begins_with(
        open_source(str(write_photos(tmp_path, [0, 30, 60]))), first.digest, first.size
    )


def test_a_take_in_chapters_is_found_again(tmp_path):
    for name in ("GH010042.MP4", "GH020042.MP4"):
        write_media(tmp_path / name, 1, sound_from=None)
    source = open_source(str(tmp_path / "GH??0042.MP4"))
    assert reopened(described(source, 0)).files == source.files
