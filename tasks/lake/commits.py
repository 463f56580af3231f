"""A commit, in steps that any process can take up: write the intent, move the files into place, publish
the manifest, clear the older files, and renew the copies that globs read.

Each step can be repeated, so finishing the commit of a writer that is still alive does it no harm.
"""

import contextlib
import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import duckdb
import msgspec

from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.lake import layout
from ranklake.tasks.lake import manifest as manifests
from ranklake.tasks.lake.engine import Connection, open_cursor, write_parquet
from ranklake.tasks.lake.loose_files import fetched_source, open_scratch
from ranklake.tasks.lake.manifest import Manifest, newest_manifest
from ranklake.tasks.storage.failures import describe
from ranklake.tasks.storage.folders import Storage

INTENT = "commit", "intent.json"
"""Its folder and name, among the files of an attempt."""


class Intent(msgspec.Struct, frozen=True):
    manifest: Manifest
    moves: dict[str, str]


def commit(lake: Storage, path: str, intent: Intent) -> bool:
    """False if another writer took the manifest's number."""
    lake.create(path, msgspec.json.encode(intent))
    has_won = _publish(lake, intent)
    tidy(lake, intent.manifest.run)
    return has_won


def finish_commits(lake: Storage) -> None:
    """Mends what killed writers left, in every run."""
    staged = lake.find(layout.STAGING)
    for folder in sorted({path.split("/")[1] for path in staged}):
        run = unquote(folder.removeprefix("run="))
        try:
            for path in sorted(path for path in staged if _is_intent(path) and f"/{folder}/" in path):
                _take_up(lake, path)
            tidy(lake, run)
        except (RanklakeError, OSError, duckdb.Error) as error:  # one run's damage must not cost another
            logging.getLogger(__name__).warning("Run %a could not be tidied: %s", run, describe(error))


def tidy(lake: Storage, run: str) -> None:
    """Removes the files that no commit can name any more, and brings the copies up to date."""
    # In this order: a file that has left the staging folder has an intent until a manifest names it.
    files = layout.run_files(lake, run)
    intents = {path for path in lake.find(f"{layout.STAGING}/{layout.partition(run)}") if _is_intent(path)}
    newest = newest_manifest(lake, run)
    if newest and newest.is_damaged:
        return
    taken = newest.number if newest else 0
    finished = {path for path in intents if layout.number_of(path) <= taken}
    committing = {layout.writer_of(path) for path in intents - finished}

    def is_spent(path: str) -> bool:
        if layout.number_of(path) <= taken:
            return layout.number_of(path) > 0
        return not layout.is_staged(path) and layout.writer_of(path) not in committing

    remove(lake, filter(is_spent, files - finished - (newest.paths if newest else set())))
    if newest:
        _renew_copies(lake, newest, files, are_stale=bool(finished))
    remove(lake, finished)


def remove(lake: Storage, paths: Iterable[str]) -> None:
    paths = list(paths)
    lake.each(lake.remove, paths)
    if lake.is_local:
        staged = {folder for path in filter(layout.is_staged, paths) for folder in Path(path).parents[:-2]}
        for folder in sorted(staged, reverse=True):
            _remove_if_empty(Path(lake.path(str(folder))))


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):  # another attempt is at work there
        if layout.number_of(folder.name):  # its files were moved out of these
            for inner in folder.iterdir():
                _remove_if_empty(inner)
        folder.rmdir()


def _is_intent(path: str) -> bool:
    return path.endswith(INTENT[1]) and layout.table_of(path) == INTENT[0]


def _take_up(lake: Storage, path: str) -> None:
    try:
        _publish(lake, msgspec.json.decode(lake.read(path), type=Intent))
    except FileNotFoundError:  # it is finished, or has lost files and never can be
        if not manifests.is_taken(lake, unquote(path.split("/")[1][4:]), layout.number_of(path)):
            remove(lake, [path])
    except msgspec.DecodeError:  # it is being written
        pass


def _publish(lake: Storage, intent: Intent) -> bool:
    manifest = intent.manifest

    def move(staged: str) -> None:
        try:
            lake.move(staged, intent.moves[staged])
        except FileNotFoundError:
            if not lake.filesystem.exists(lake.path(intent.moves[staged])):
                raise

    try:
        if not manifests.is_taken(lake, manifest.run, manifest.number):
            lake.each(move, intent.moves)
    except FileNotFoundError:  # whoever takes the number clears these files
        if not manifests.is_taken(lake, manifest.run, manifest.number):
            raise
    return manifests.publish(lake, manifest)


def _renew_copies(lake: Storage, manifest: Manifest, files: set[str], are_stale: bool) -> None:
    run = manifest.run
    copies = {
        layout.copy_path(run, table): paths
        for table, paths in manifest.files.items()
        if paths and paths[0].startswith(f"{layout.SUMMARIES}/")
    }
    present = {
        path for path in files - manifest.paths if path == layout.copy_path(run, layout.table_of(path))
    }
    dropped, due = present - copies.keys(), [path for path in copies if are_stale or path not in present]
    remove(lake, dropped)
    if due:
        with open_scratch() as (connection, _):  # one for all, as to open it costs more than most copies
            lake.each(lambda path: _write_copy(lake, copies[path], path, connection), due)
    if (dropped or due) and (newest := newest_manifest(lake, run)) and newest.number > manifest.number:
        _renew_copies(lake, newest, present | copies.keys(), True)  # ours may have overwritten its copies


def _write_copy(lake: Storage, paths: list[str], destination: str, shared: Connection) -> None:
    """One file replaces another at once, so a glob finds the old rows or the new, and never both."""
    with contextlib.suppress(FileNotFoundError):  # a later commit has cleared them
        if len(paths) == 1:
            lake.write(destination, lake.read(paths[0]))
            return
        try:
            with (
                tempfile.TemporaryDirectory(prefix="ranklake-") as scratch,
                open_cursor(shared) as connection,
            ):
                whole = Path(scratch, "all")
                write_parquet(connection, f"FROM {fetched_source(lake, paths, Path(scratch))}", whole)
                lake.write(destination, whole.read_bytes())
        except duckdb.IOException:
            if all(lake.filesystem.exists(lake.path(path)) for path in paths):
                raise
