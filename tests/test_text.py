import io

import pytest

from egosense.text import counted, open_text, read_text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_few_characters_are_enough(tmp_path, encoding):
    for text in ("", "é", "°", "²", "µ", "é²°µ", "café\n", "gx (°/s)", "m/s²", "it’s – €5"):
        (tmp_path / "a").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_sample_may_end_anywhere(encoding):
    text = "料理 🍳\nготовка\n" * 9
    for size in range(20, 60):
        assert open_text(io.BytesIO(text.encode(encoding)), sample_bytes=size).read() == text


def test_only_a_count_of_one_is_singular():
    assert [counted(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert [counted(n, "class", "classes") for n in (1, 2)] == ["1 class", "2 classes"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", "做饭 走路 喝水"),
        ("euc-kr", "요리 걷기 설거지"),
        ("shift_jis", "料理 歩く 皿洗い"),
        ("cp1251", "готовка ходьба"),
        ("cp1250", "vaření chůze"),
        ("cp1250", "sprzątanie łazienka"),
        ("cp1252", "café ménage bière"),
        ("utf-16-le", "cooking café"),
    ],
)
def test_names_in_a_systems_own_code_page_are_read(tmp_path, encoding, names):
    text = "path,label\n" + "a.mp4,walking\n" * 50_000 * (encoding == "cp1251")
    text += "".join(f"a.mp4,{name}\n" for name in names.split())
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a").splitlines()[-3:] == text.splitlines()[-3:]


@pytest.mark.parametrize("name", ["café", "料理", "готовка"])
def test_a_stray_byte_spoils_only_itself(tmp_path, name):
    (tmp_path / "a").write_bytes(f"label,note\n{name},".encode() + b"it\x92s\n")
    assert read_text(tmp_path / "a") == f"label,note\n{name},it\ufffds\n"
