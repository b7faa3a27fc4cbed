import os
import stat

import pytest

from jointlabel import runtime
from jointlabel.runtime import _jit, _progress


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")

    def write_half():
        with runtime.atomic_path(target) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    target = tmp_path / "private.csv"
    target.touch(0o600)
    with runtime.atomic_path(target) as scratch:
        scratch.write_text("new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o600)


def test_kernels_compile_where_nothing_can_be_cached():
    namespace = {}
    exec("def double(x):\n    return 2 * x", namespace)  # It has no file to cache beside.
    assert _jit.kernel(namespace["double"])(21) == 42


@pytest.mark.parametrize("setting", ["0", "1"])
def test_long_work_shows_progress_on_standard_error(setting, monkeypatch, capsys):
    monkeypatch.setenv("JOINTLABEL_PROGRESS", setting)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    assert runtime.run_parallel(abs, [(-1,), (2,)], description="Fitting") == [1, 2]
    out, err = capsys.readouterr()
    assert (out, "Fitting" in err) == ("", setting == "1")


def test_text_stays_text():
    assert runtime.printable("a\x1b[2Jb") == "a\\x1b[2Jb"
    cells = ["=1+1", " @x", "-2+3", "-2.5", "plain"]
    assert [*map(runtime.spreadsheet_text, cells)] == ["'=1+1", "' @x", "'-2+3", "-2.5", "plain"]
