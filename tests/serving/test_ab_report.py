"""The request log, and what `afmgraph ab report` makes of it."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from afmgraph.cli import app
from afmgraph.errors import InputError
from afmgraph.serving.comparison import wilson
from afmgraph.serving.request_log import LOG_FILE, Record, RequestLog, read_log
from afmgraph.serving.structure import from_result, from_smiles, share_named


def record(number=0, **changes):
    return Record(time.time(), f"r{number}", "y", "v1", "split", "ok", 0.1)._replace(**changes)


def write(folder, records, **options):
    with closing(RequestLog(folder, **options)) as log:
        for each in records:
            log.append(each)
    return folder


def report(*arguments):
    return CliRunner().invoke(app, ["ab", "report", *map(str, arguments)])


def test_the_log_survives_a_restart_and_stays_bounded(tmp_path):
    sizes = []
    for run in range(3):
        write(tmp_path, map(record, range(1000 * run, 1000 * run + 1000)), max_rows=1500)
        sizes.append((tmp_path / LOG_FILE).stat().st_size)
    assert [each.request_id for each in read_log(tmp_path)] == [f"r{n}" for n in range(1500, 3000)]
    assert sizes[2] < 1.1 * sizes[1]
    assert (tmp_path / LOG_FILE).stat().st_mode & 0o777 == 0o600


def test_a_log_of_format_1_is_read(tmp_path):
    row = 5.0, "r", "y", "v1", "shadow", "ok", 0.25, "ab", 0.5, 1, 0
    with closing(sqlite3.connect(tmp_path / LOG_FILE)) as database:
        database.executescript(f"""PRAGMA user_version = 1;
            CREATE TABLE requests (number INTEGER PRIMARY KEY, time, request_id, variant, version,
                role, status, seconds, sample, confidence, agrees, correct);
            INSERT INTO requests VALUES {(1, *row)}""")
        assert read_log(tmp_path) == [Record(*row)]
        database.execute("PRAGMA user_version = 2")
    for use in read_log, RequestLog:
        with pytest.raises(InputError, match="later release"):
            use(tmp_path)


def test_the_report_merges_replicas_and_counts_each_sample_once(tmp_path):
    repeats = [record(n, sample="a", correct=True, confidence=0.9) for n in range(8)]
    others = [
        record(8, correct=False, confidence=0.0, seconds=0.3, role="named"),
        record(9, status="error", seconds=9),
        record(10, status="bad_input", time=0),
        *(record(n, variant="z", role="shadow", agrees=n > 0) for n in range(4)),
    ]
    folders = write(tmp_path / "Zoë's #1?", repeats), write(tmp_path / "2", others)

    live, shadow = json.loads(report(*folders, "--json").stdout)["variants"]
    assert [live[key] for key in ("requests", "errors", "bad_input", "p50_ms")] == [11, 1, 1, 100]
    assert (live["confidence"], live["p99_ms"]) == pytest.approx((0.8, 284))
    assert (live["accuracy"]["value"], live["accuracy"]["samples"]) == (0.5, 2)
    assert (shadow["shadow"], shadow["disagreement"], shadow["accuracy"]) == (True, 0.25, None)
    assert "50% (9%-91%) of 2" in report(*folders).stdout
    for options, counts in [
        (["--hours", 1], [10, 4]),
        (["--request", "r0"], [1, 1]),
        (["--split-only"], [10]),
    ]:
        variants = json.loads(report(*folders, *options, "--json").stdout)["variants"]
        assert [variant["requests"] for variant in variants] == counts


def test_a_folder_without_a_sound_log_is_bad_input(tmp_path):
    assert "--state-dir" in report(tmp_path).stderr
    (tmp_path / LOG_FILE).write_text("no database")
    result = report(tmp_path)
    assert (result.exit_code, "cannot be read" in result.stderr) == (2, True)


@pytest.mark.parametrize(("right", "count"), [(0, 5), (3, 10), (200, 200)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right / count, count)[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("truth", "found", "share"),
    [
        ("\ufeff C1=CC=C(Cl)C(Br)=C1\r\n", ["Clc1ccccc1Br"], 1),
        ("O.C[C@H](N)O", ["OC(N)C", "O", "CC"], 1),
        ("[H]O[H]", ["O"], 1),
        ("Clc1ccccc1Br", ["Fc1ccccc1I"], 0),
        ("Clc1ccccc1Br", ["Clc1cccc(Br)c1"], 0),
        ("c1ccccc1", ["C1CCCCC1"], 0),
        ("c1ccccc1", [None], 0),
        ("O.O.CC.CC", ["O", "CC", "CC", "CC"], 0.75),
    ],
)
def test_a_result_is_scored_by_the_molecules_that_it_names(truth, found, share):
    result = {"molecules": [{"smiles": smiles} for smiles in found]}
    assert share_named(from_smiles(truth), from_result(result)) == share


def test_another_programs_database_is_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / LOG_FILE)) as database:
        database.executescript("CREATE TABLE requests (url); INSERT INTO requests VALUES ('a')")
    before = (tmp_path / LOG_FILE).read_bytes()
    with pytest.raises(InputError, match="not written by afmgraph"):
        RequestLog(tmp_path)
    assert (tmp_path / LOG_FILE).read_bytes() == before


@pytest.mark.parametrize("smiles", [" ", "benzene", "C CO", "CCé", "c1ccc", "[Xe]", 3000 * "C"])
def test_a_truth_that_cannot_be_scored_is_refused(smiles):
    with pytest.raises(InputError, match=r"^truth"):
        from_smiles(smiles)
