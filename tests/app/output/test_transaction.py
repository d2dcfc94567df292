"""Saves that fail or are killed at each step, and saves that compete."""

import errno
import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from helpers import wait_until

from cocut import CocutError
from cocut.output.directory import OutputDirectory
from cocut.output.transaction import begin_transaction, recover_directory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /dev/shm")

OLD_FILES = {"same": b"0", "linked/replaced": b"1", "masks/replaced": b"2", "stale/removed": b"3"}
NEW_FILES = {"same": b"0", "linked/replaced": b"4", "masks/replaced": b"5", "new/added": b"6"}
MUTATION_EVENTS = {"open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir"}

# Forks a child for each line of stdin. The child signals itself before its Nth file operation.
SIGNAL_SCRIPT = f"""
import itertools, os, sys
from pathlib import Path
from cocut.output.transaction import begin_transaction

def signal_at_step(event, arguments):
    if event in {MUTATION_EVENTS} and next(steps) == step:
        os.kill(os.getpid(), signal_number)

for line in sys.stdin:
    signal_number, step = map(int, line.split())
    if not os.fork():
        steps = itertools.count()
        sys.addaudithook(signal_at_step)
        with begin_transaction(Path("out")) as transaction:
            for name, content in {NEW_FILES}.items():
                transaction.write(name, content)
            transaction.remove("stale/removed")
            transaction.commit()
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def read_files(include_hidden=True):
    paths = Path("out").rglob("*" if include_hidden else "[!.]*", recurse_symlinks=True)
    return {str(path.relative_to("out")): path.read_bytes() for path in paths if path.is_file()}


def save_files(files):
    stale_names = read_files(include_hidden=False).keys() - files.keys()
    with begin_transaction(Path("out")) as transaction:
        for name, content in files.items():
            transaction.write(name, content)
        for name in stale_names:
            transaction.remove(name)
        transaction.commit()


@pytest.fixture(autouse=True)
def output_on_two_file_systems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TemporaryDirectory(dir="/dev/shm") as other_file_system:
        Path("out").mkdir()
        Path("out/linked").symlink_to(other_file_system)
        save_files(OLD_FILES)
        yield


@pytest.fixture
def save_until_signal():
    """Return a function that saves NEW_FILES in a process, and returns whether it was signalled."""
    command = [sys.executable, "-W", "ignore", "-c", SIGNAL_SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def save_until_signal(signal_number, step):
            os.write(process.stdin.fileno(), b"%d %d\n" % (signal_number, step))
            status = int(process.stdout.readline())
            assert status in (0, signal_number)
            return status != 0

        yield save_until_signal


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_transaction_killed_at_each_step_leaves_old_or_new_files(save_until_signal, signal_number):
    outcomes = []
    while save_until_signal(signal_number, step=len(outcomes)):
        visible_files = read_files(include_hidden=False)
        for name in OLD_FILES.keys() & NEW_FILES.keys():
            assert visible_files[name] in (OLD_FILES[name], NEW_FILES[name])
        if signal_number == signal.SIGTERM:
            assert visible_files in (OLD_FILES, NEW_FILES)
        with begin_transaction(Path("out")):
            pass
        outcomes.append([OLD_FILES, NEW_FILES].index(read_files()))
        save_files(OLD_FILES)
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == [0, 1]


def kill_after_last_rename(save_until_signal):
    """Return the step at which the save was killed."""
    for step in itertools.count():
        recover_directory(Path("out"))
        assert save_until_signal(signal.SIGKILL, step)
        if Path("out/new/added").exists():
            break
    return step


def test_recovery_that_is_itself_killed_restores_old_files(save_until_signal):
    save_step = kill_after_last_rename(save_until_signal)
    for recovery_step in range(25):
        save_until_signal(signal.SIGKILL, recovery_step)
        recover_directory(Path("out"))
        assert read_files(include_hidden=False) == OLD_FILES
        save_until_signal(signal.SIGKILL, save_step)


def test_recovery_keeps_file_modified_after_kill(save_until_signal):
    kill_after_last_rename(save_until_signal)
    Path("out/masks/replaced").write_bytes(b"corrected")
    recover_directory(Path("out"))
    assert read_files() == OLD_FILES | {"masks/replaced": b"corrected"}


@pytest.mark.parametrize("has_hard_links", [True, False])
@pytest.mark.parametrize("locked_name", sorted(OLD_FILES | NEW_FILES))
def test_transaction_rolls_back_if_file_is_locked(monkeypatch, locked_name, has_hard_links):
    def fail_if_locked(function):
        def call(*paths):
            if function.__name__ == "link" or Path(paths[-1]) == Path("out", locked_name):
                raise PermissionError(errno.EACCES, "Locked")
            return function(*paths)

        return call

    with monkeypatch.context() as patch:
        for name in ["replace", "unlink"] if has_hard_links else ["replace", "unlink", "link"]:
            patch.setattr(os, name, fail_if_locked(getattr(os, name)))
        with pytest.raises(PermissionError):
            save_files(NEW_FILES)
    assert read_files() == OLD_FILES


def test_update_files_waits_for_concurrent_update(caplog):
    def write_second_file():
        with second_directory.update_files() as transaction:
            transaction.write("second", b"2")

    caplog.set_level("INFO", "cocut")
    second_directory = OutputDirectory(Path("out"))
    with ThreadPoolExecutor() as executor:
        with OutputDirectory(Path("out")).update_files() as transaction:
            transaction.write("first", b"1")
            future = executor.submit(write_second_file)
            wait_until(lambda: "Waiting for another run" in caplog.text)
        future.result()
    assert OutputDirectory(Path("out")).manifest.files.keys() == {"first", "second"}


def test_transaction_files_inherit_from_their_own_directory():
    """A setgid group is inherited on creation, as a Windows ACL is."""
    group_id = 12345 if os.geteuid() == 0 else os.getgroups()[-1]
    shutil.chown("out/masks", group=group_id)
    Path("out/masks").chmod(0o775 | stat.S_ISGID)
    save_files(NEW_FILES)
    assert Path("out/masks/replaced").stat().st_gid == group_id


def test_check_reports_missing_drive(monkeypatch):
    def raise_not_found(path):
        raise FileNotFoundError(errno.ENOENT, "No such drive")

    directory = OutputDirectory(Path("/missing/out"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "lstat", raise_not_found)
        with pytest.raises(CocutError, match="No such drive"):
            directory.check(["masks/a.png"])
