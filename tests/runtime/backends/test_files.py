import os

import pytest
from msgspec import structs

from egosense.errors import InputError
from egosense.runtime.backends import files
from egosense.runtime.backends.files import copy_graph, read_whole, verify_files, write_whole
from tests.runtime.backends.graphs import write_graph


@pytest.mark.parametrize("name", ["small.onnx", "small.reference.npz"])
def test_a_missing_or_cut_file_is_named(tmp_path, name):
    spec = write_graph(tmp_path)
    os.truncate(tmp_path / name, 10)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        verify_files(tmp_path, spec)
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        verify_files(tmp_path, spec)


def test_a_large_file_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(files, "REMEMBER_ABOVE_BYTES", 0)
    spec = write_graph(tmp_path)
    verify_files(tmp_path, spec)
    with monkeypatch.context() as patch:
        patch.setattr(files, "digest_of", pytest.fail)
        verify_files(tmp_path, spec)
    path = tmp_path / spec.file
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="damaged"):
        verify_files(tmp_path, spec)


@pytest.mark.parametrize("name", ["../outside", "/outside"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path, name):
    spec = write_graph(tmp_path)
    with pytest.raises(InputError, match="not one of the bundle's own files"):
        copy_graph(structs.replace(spec, digests=spec.digests | {name: ""}), tmp_path, tmp_path)


def test_a_cache_entry_reads_back_whole_or_not_at_all(tmp_path):
    path = tmp_path / "folder" / "entry"
    assert read_whole(path) is None
    write_whole(path, b"content")
    assert read_whole(path) == b"content"
    path.write_bytes(path.read_bytes()[:-1])
    assert read_whole(path) is None
