"""The log of a server's requests: a row of numbers for each, and no images or structures."""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from afmgraph.errors import InputError

FORMAT_VERSION = 1
LOG_FILE = "requests.sqlite"
MAX_ROWS = 200_000

Role = Literal["split", "named", "shadow"]
Status = Literal["ok", "bad_input", "unavailable", "error"]


class Record(NamedTuple):
    time: float  # Unix time of arrival
    request_id: str  # a shadow has that of the request it repeats
    variant: str  # empty if the request was refused before one was chosen
    version: str
    role: Role
    status: Status
    seconds: float
    sample: str | None = None  # a hash of the key
    confidence: float | None = None  # that of the least certain molecule
    agrees: bool | None = None  # whether a shadow named the reply's molecules
    correct: float | None = None  # the share of the truth's molecules that were named


_COLUMNS = ", ".join(Record._fields)


def default_state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "afmgraph")


class RequestLog:
    """Appends to the log in `folder`, and keeps its last `max_rows`. Threads may share it."""

    def __init__(self, folder: Path, max_rows: int = MAX_ROWS) -> None:
        self._max_rows = max_rows
        self._lock = threading.Lock()
        path = folder / LOG_FILE
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
            try:
                _check_own(self._database, path)
            except (InputError, sqlite3.Error):
                self._database.close()
                raise
            # With the first two a write does not wait for the disk, and a crash cannot tear the
            # file. Rows are not read back here, so a cache of more pages would only fill up.
            self._database.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                PRAGMA cache_size = 16;
                PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS requests (number INTEGER PRIMARY KEY, {_COLUMNS});
            """)
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{path} cannot be written ({error}). Move it away, or give another --state-dir."
            ) from error

    def append(self, record: Record) -> None:
        insert = f"INSERT INTO requests ({_COLUMNS}) VALUES ({', '.join('?' * len(record))})"
        with self._lock, self._database as database:
            number = database.execute(insert, record).lastrowid
            database.execute("DELETE FROM requests WHERE number <= ? - ?", (number, self._max_rows))

    def close(self) -> None:
        self._database.close()


def read_log(folder: Path) -> list[Record]:
    """The records in a state folder, oldest first. Its server may be running."""
    path = folder / LOG_FILE
    if not path.is_file():
        raise InputError(f"{folder} has no {LOG_FILE}. Give the --state-dir of `afmgraph serve`.")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            _check_version(database, path)
            rows = database.execute(f"SELECT {_COLUMNS} FROM requests ORDER BY number")
            return [Record(*row) for row in rows]
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read as a request log: {error}.") from error


def _check_own(database: sqlite3.Connection, path: Path) -> None:
    """Another program's database of this name would lose its rows and its settings."""
    _check_version(database, path)
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
    columns = [row[1] for row in database.execute("PRAGMA table_info(requests)")]
    if tables and columns != ["number", *Record._fields]:
        raise InputError(
            f"{path} was not written by afmgraph, so it is not changed. "
            "Move it away, or give another --state-dir."
        )


def _check_version(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a later release. Upgrade afmgraph.")
