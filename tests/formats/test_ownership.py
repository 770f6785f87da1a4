from matplotlib.figure import Figure

from afmgraph.formats.ownership import is_own
from live.doubles import chain


def test_a_result_in_any_form_is_afmgraphs_own(tmp_path):
    for name in ("a.json", "a.html", "a.svg"):
        chain().save(path := tmp_path / name)
        assert is_own(path)
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as on Windows
        assert is_own(path)


def test_a_users_plot_and_a_folder_are_not(tmp_path):
    Figure().savefig(tmp_path / "a.svg")
    (tmp_path / "a.json").mkdir()
    assert not any(map(is_own, tmp_path.iterdir()))
