import os
import stat

import pytest

from afmgraph.atomic import atomic_path

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_link_stays_and_its_file_keeps_its_permissions(tmp_path, mode):
    (tmp_path / "elsewhere").mkdir()
    file, link = tmp_path / "elsewhere" / "kept", tmp_path / "a.json"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to("elsewhere/kept")
    with atomic_path(link) as temporary:
        temporary.write_text("new")
        assert (temporary.suffix, file.read_text()) == (".json", "old")
        assert not temporary.stat().st_mode & 0o077
    assert link.is_symlink()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", mode)
    assert list(file.parent.iterdir()) == [file]


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_path(tmp_path / "new") as temporary:
        temporary.touch()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.json")
    with atomic_path(pipe) as path:
        assert path == pipe
    assert pipe.is_fifo()
