import os
from pathlib import Path, PureWindowsPath

import pytest

from cocut.features.io.discovery import compute_relative_names, list_photos
from cocut.models.errors import CocutError


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def list_names(*paths):
    return [photo.name for photo in list_photos(paths)]


def test_list_photos_is_sorted_recursive_and_ignores_other_files(tmp_path):
    photos = ["B.JPG", "a.jpg", "a.png", "sub [1]/été 猫.HEIC", "z.jpg/inner.pgm"]
    create_files(
        tmp_path, *photos[::-1], "._a.jpg", ".DS_Store", "Thumbs.db", "a.json", ".cache/a.jpg"
    )
    os.mkfifo(tmp_path / "pipe.jpg")
    assert list_names(tmp_path) == photos


def test_list_photos_follows_links_without_looping(tmp_path):
    create_files(tmp_path, "in/sub/a.jpg", "elsewhere/b.jpg", "sibling.jpg")
    links = {
        "in/alias": "in/sub",
        "in/sub/loop": "in",
        "in/up": ".",
        "in/more": "elsewhere",
        "elsewhere/again": "elsewhere",
        "in/self": "in/self",
        "in/broken.jpg": "nowhere",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list_names(tmp_path / "in") == ["broken.jpg", "more/b.jpg", "sub/a.jpg"]


def test_list_photos_lists_repeated_file_once(tmp_path):
    create_files(tmp_path, "in/a.jpg")
    assert list_names(tmp_path / "in", tmp_path / "in/../in/a.jpg") == ["a.jpg"]


def test_list_photos_prefixes_duplicate_names_with_directories(tmp_path):
    create_files(tmp_path, "cats/1.jpg", "dogs/1.jpg", "cows/2.jpg")
    assert list_names(tmp_path / "cats", tmp_path / "cows") == ["1.jpg", "2.jpg"]
    assert list_names(tmp_path / "cats", tmp_path / "dogs") == ["cats/1.jpg", "dogs/1.jpg"]


def test_list_photos_error_names_missing_path(tmp_path):
    with pytest.raises(CocutError, match="gone: No such file"):
        list_names(tmp_path / "gone")


def test_list_photos_ignores_system_directories(tmp_path):
    system = ["$RECYCLE.BIN/S-1", "$Recycle.Bin", "sub/@eaDir/a.jpg", "#recycle", "__MACOSX/sub"]
    photos = ["#1/a.jpg", "@home/a.jpg", "recycled/a.jpg"]
    create_files(tmp_path, *photos, *(f"{directory}/a.jpg" for directory in system))
    assert list_names(tmp_path) == photos
    assert list_names(tmp_path / "#recycle") == ["a.jpg"]


def test_list_photos_skips_and_names_unreadable_subdirectory(tmp_path, monkeypatch, caplog):
    def scan_unless_locked(path):  # file modes do not restrict root
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    scandir = os.scandir
    create_files(tmp_path, "a.jpg", "locked/b.jpg", "open/c.jpg")
    monkeypatch.setattr(os, "scandir", scan_unless_locked)
    assert list_names(tmp_path) == ["a.jpg", "open/c.jpg"]
    assert caplog.messages == [f"Skipped {tmp_path / 'locked'}: Permission denied"]
    with pytest.raises(CocutError, match="locked: Permission denied"):
        list_names(tmp_path / "locked")


def test_compute_relative_names_spans_windows_drives():
    files = [PureWindowsPath(root, "a.jpg") for root in ("C:/x", "D:/x", "//nas/x/")]
    assert compute_relative_names(files) == ["C/x/a.jpg", "D/x/a.jpg", "nas/x/a.jpg"]
