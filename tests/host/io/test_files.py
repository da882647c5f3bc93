"""Outputs on a full disk."""

import errno
import os

import pytest

from hebbfuse.commands.cli import main
from hebbfuse.io.files import atomic_path
from hebbfuse.logs import LogWriter, read_log
from support.installs import V1

FULL = "/dev/full"


@pytest.mark.skipif(not os.path.exists(FULL), reason="has no device that is always full")
def test_a_full_disk_names_the_output(capsys):
    assert main(["convert", str(V1 / "log.csv"), "-o", FULL]) == 1
    assert FULL in capsys.readouterr().err.splitlines()[-1]
    with pytest.raises(OSError, match=FULL), LogWriter(FULL) as writer:
        writer.append(read_log(V1 / "log.csv").rows(slice(2)))


@pytest.mark.parametrize(("code", "named"), [(errno.ENOSPC, "out.csv"), (errno.ENOENT, "other")])
def test_only_a_lack_of_room_is_put_down_to_the_output(tmp_path, code, named):
    with pytest.raises(OSError) as caught, atomic_path(tmp_path / "out.csv"):
        raise OSError(code, os.strerror(code), "other")
    assert os.path.basename(caught.value.filename) == named
