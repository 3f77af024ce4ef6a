import shutil

import pytest

from egosense.errors import InputError
from egosense.training.bundling.placing import check_destination, drafted


@pytest.fixture
def out(synthetic, tmp_path):
    return shutil.copytree(synthetic.base.folder, tmp_path / "out")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_write_that_fails_leaves_the_old_bundle_and_nothing_else(out, error):
    before = contents(out)
    with pytest.raises((KeyboardInterrupt, InputError)), drafted(out) as draft:
        (draft / "manifest.json").write_text("half")
        raise error
    assert contents(out) == before
    assert list(out.parent.iterdir()) == [out]


def test_replacing_a_bundle_keeps_the_users_own_files_in_it(out):
    (out / "notes.txt").write_text("mine")
    with drafted(out) as draft:
        (draft / "manifest.json").write_text("new")
    assert contents(out) == {"manifest.json": b"new", "notes.txt": b"mine"}
    assert list(out.parent.iterdir()) == [out]


def test_the_old_bundle_can_be_kept_for_undoing(out):
    before = contents(out)
    with drafted(out, keep_old_as=out.with_name("previous")) as draft:
        (draft / "manifest.json").write_text("new")
    assert contents(out.with_name("previous")) == before


@pytest.mark.parametrize("name", [".", "manifest.json", "manifest.json/below"])
def test_only_a_bundle_or_an_empty_folder_is_written_over(tmp_path, name):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(InputError, match="--out"):
        check_destination(tmp_path / name)
