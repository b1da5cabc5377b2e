"""`dlx domain new` when a write fails."""

import errno
import itertools
import os

import pytest

TABLE = "name,area\nAlba,north\nBell,north\nCork,south\n"


def fail_nth_write(monkeypatch, write_index):
    call_indices = itertools.count()

    def sync_file(_descriptor):
        if next(call_indices) == write_index:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync_file)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("write_index", [0, 1])
def test_full_disk_leaves_no_partial_domain(create_domain, monkeypatch, write_index):
    fail_nth_write(monkeypatch, write_index)

    result = create_domain(TABLE)

    assert result.exit_code == 2
    assert f"cannot write to {result.directory}: No space left on device" in result.stderr
    assert not result.directory.exists()


@pytest.mark.parametrize("write_index", [0, 1])
def test_full_disk_preserves_the_existing_domain(create_domain, monkeypatch, write_index):
    directory = create_domain(TABLE).directory
    expected = read_files(directory)
    fail_nth_write(monkeypatch, write_index)

    result = create_domain(TABLE.replace("area", "region"))

    assert (result.exit_code, read_files(directory)) == (2, expected)
