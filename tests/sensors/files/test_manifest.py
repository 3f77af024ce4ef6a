import pytest

from egosense.errors import InputError
from egosense.sensors.files.manifest import ManifestRow, read_manifest


def read(tmp_path, text, **options):
    (tmp_path / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(tmp_path / "manifest.csv", **options)


def test_absent_columns_take_their_defaults(tmp_path):
    path = tmp_path / "clips" / "a.mp4"
    assert read(tmp_path, "path,label\nclips/a.mp4,cooking\n") == [
        ManifestRow(2, path, "cooking", 0.0, None, str(path), "train")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,start,end,group,split\nclips/a.mp4,café,1.5,90,ann,val",
        "\ufeffPath;Label;Start;End;Group;Split\r\n\r\n"
        "clips\\a.mp4;café;1,5;90;ann;Val\r\n;;;;;\r\n",
        "My takes\n\nsplit\tgroup\tend\tstart (s)\tlabel\tpath\n"
        "validation\tann\t1:30\t1.5\tcafé\tclips/a.mp4",
        "path, label, start, end, group, split, note,\r"
        './clips/a.mp4, "café ", 1.5, 90, ann, val, x,',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (row,) = read(tmp_path, text)
    assert (row.path, row.label) == (tmp_path / "clips" / "a.mp4", "café")
    assert (row.start, row.end, row.group, row.split) == (1.5, 90, "ann", "val")


def test_letter_case_does_not_make_a_second_label_or_group(tmp_path):
    rows = read(tmp_path, "path,label,group\na.mp4,Cooking,Ann\nb.mp4,cooking,ann\n")
    assert {(row.label, row.group) for row in rows} == {("Cooking", "Ann")}


def test_only_unlabelled_rows_may_lack_a_label(tmp_path):
    assert read(tmp_path, "path,label,split\na.mp4,,unlabeled\n")[0].split == "unlabelled"
    assert read(tmp_path, "path\na.mp4\n", labelled=False)[0].label == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na.mp4,x", "no column named 'path'"),
        ("path,label\n", "no rows"),
        ("path,label\na.mp4,x\n\nb.mp4,", "row 4: No label"),
        ("path,label\n,x", "row 2: No path"),
        ("path,label\na.mp4,cooking, fast", "row 2: 3 values"),
        ("path,label,start\na.mp4,x,soon", "row 2: 'soon' is not a time"),
        ("path,label,start\na.mp4,x,-1", "not a time"),
        ("path,label,start,end\na.mp4,x,5,2", "not after the start"),
        ('path,label,start\na.mp4,x,"1,234"', "1.234 or 1234"),
        ("path,label,Label\na.mp4,x,y", "two columns"),
        ("path,label\na.mp4,café".encode("cp1252"), "UTF-8"),
        ("path,label\n" + "a" * 70_000, "65,536 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
