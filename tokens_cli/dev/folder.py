"""The data folder: one `tokens dev` locks it, and writes its own address there for other commands."""

import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tokens_cli.failure import ExitCode, Failure

DEFAULT_FOLDER = Path(".tokens")
TABLE_FILE = "table.sqlite"
_LOCK_FILE = "lock"
_RUNNING_FILE = "running.json"


class FolderInUse(Failure):
    def __init__(self, folder: Path) -> None:
        message = f"Another `tokens dev` is using {folder}. Stop it, or pass another --data."
        super().__init__(message, ExitCode.CONFLICT)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    try:
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True)
            (folder / ".gitignore").write_text("*\n")
        tempfile.TemporaryFile(dir=folder).close()  # fails if the folder is read-only
        lock = _lock(folder, wait_s=0.5)  # another command may hold the lock briefly, to test it
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Failure(f"Cannot keep data in {folder}: {cause}. Pass another --data.") from None
    if lock is None:
        raise FolderInUse(folder)
    with closing(lock):
        (folder / _RUNNING_FILE).unlink(missing_ok=True)  # left by a run that was killed
        yield


@contextmanager
def announced(folder: Path, url: str, admin_key: str) -> Iterator[None]:
    """The admin key goes in a private temporary file, so that the folder can be copied or shared."""
    running = folder / _RUNNING_FILE
    with tempfile.TemporaryDirectory(prefix="tokens-dev-") as private:
        key_file = Path(private) / "admin-key"
        key_file.write_text(admin_key, "utf-8")
        draft = running.with_suffix(".new")
        draft.write_text(json.dumps({"url": url, "admin_key_file": str(key_file)}))
        draft.replace(running)
        try:
            yield
        finally:
            running.unlink(missing_ok=True)


def find_running(folder: Path | None = None) -> tuple[str, str]:
    """The base URL and the admin key of the `tokens dev` that uses this folder."""
    folder = folder or DEFAULT_FOLDER
    if (folder / _RUNNING_FILE).exists():
        lock = _lock(folder, wait_s=0)
        if lock is None:
            running = json.loads((folder / _RUNNING_FILE).read_bytes())
            return running["url"], Path(running["admin_key_file"]).read_text("utf-8")
        lock.close()
    raise Failure(
        f"No `tokens dev` is running with its data in {folder}. Start one, or pass --data.",
        ExitCode.UNREACHABLE,
    )


def _lock(folder: Path, wait_s: float) -> sqlite3.Connection | None:
    """None if it is taken. SQLite's locks work on every system, and end with their process."""
    lock = sqlite3.connect(folder / _LOCK_FILE, timeout=wait_s)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return lock
