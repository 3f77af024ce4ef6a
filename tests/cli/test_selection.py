import pytest

from egosense.cli.selection import selected_activities


def test_a_list_ignores_spacing_and_keeps_quoted_commas():
    names = selected_activities(' cooking , "washing, drying",,typing', None)
    assert names == ["cooking", "washing, drying", "typing"]


@pytest.mark.parametrize(
    "content",
    [
        "café\nwashing, drying\n",
        "\ufeffcafé\r\n\r\n  washing, drying  \r\n",
        '# mine\n"café",,\n,,\n"washing, drying",,',
        "café;\nwashing, drying;\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "names").write_bytes(content.encode())
    assert selected_activities(None, tmp_path / "names") == ["café", "washing, drying"]
