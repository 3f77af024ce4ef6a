from egosense.journal.sources import begins_with, described
from egosense.sensors.opening import open_source


def test_a_log_that_grew_is_told_from_another_at_its_path(tmp_path):
    def write(rows, z):
        lines = (f"{row / 50},0.1,0.2,{z}\n" for row in range(rows))
        (tmp_path / "a.csv").write_text("t,ax,ay,az\n" + "".join(lines))
        return open_source(str(tmp_path / "a.csv"))

    first = described(write(100, 9.8), 0)
    assert begins_with(write(200, 9.8), first.digest, first.size)
    assert not begins_with(write(200, 9.7), first.digest, first.size)
    assert not begins_with(write(50, 9.8), first.digest, first.size)
