"""Reads a user's folder of .sql files: summaries at its top, and rules in its rules/."""

import posixpath
import re
from dataclasses import dataclass, replace

import duckdb
import msgspec

from ranklake.sql.model import Model, parse_model
from ranklake.tasks.errors import UsageError
from ranklake.tasks.lake.engine import Connection
from ranklake.tasks.storage.folders import Storage

_NAME = re.compile(r"_?[a-z][a-z0-9_]{0,62}")
_FINAL_SEMICOLON = re.compile(r";(\s|--[^\n']*(?=\n|$))*$")


@dataclass(frozen=True)
class OwnFile:
    uri: str
    name: str
    is_rule: bool
    text: str

    def refuse(self, cause: object) -> UsageError:
        return UsageError(f"{self.uri}: {cause}")


@dataclass(frozen=True)
class OwnModel(Model):
    bound: frozenset[str] = frozenset()

    @property
    def parameters(self) -> set[str]:
        """As DuckDB's parser found them, since a user's text or comment may hold a $ too."""
        return set(self.bound)


def read_own_files(folder: str) -> list[OwnFile]:
    if not folder:
        return []
    storage = Storage.at(folder)
    paths = [path for path in storage.find("") if path.lower().endswith(".sql")]
    paths = sorted(path for path in paths if not any(part.startswith(".") for part in path.split("/")))
    if not paths:
        raise UsageError(f"{folder}: the setting advisor.sql_folder names no folder with .sql files")
    return [_read(storage, path) for path in paths]


def _read(storage: Storage, path: str) -> OwnFile:
    uri, (parent, name) = storage.uri(path), posixpath.split(path[: -len(".sql")])
    if parent not in ("", "rules"):
        raise UsageError(f"{uri}: put a summary at the top of the folder, or a rule in rules/")
    if not _NAME.fullmatch(name):
        raise UsageError(f"{uri}: name it with up to 63 lower-case letters, digits and _, a letter first")
    try:
        return OwnFile(uri, name, parent == "rules", storage.read(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{uri}: save it as UTF-8 ({error})") from None
    except OSError as error:
        raise UsageError(f"{uri}: cannot read it: {error.strerror or error}") from None


def parse_own_file(connection: Connection, file: OwnFile) -> OwnModel:
    """Its `reads` are the names that its query selects from, whatever the header lists."""
    try:
        statements = connection.extract_statements(file.text)
    except duckdb.Error as error:
        raise file.refuse(error) from None
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        found = ", ".join(statement.type.name for statement in statements) or "none"
        raise file.refuse(f"it must hold exactly one SELECT statement, and has: {found}")
    try:
        model = parse_model(file.name, file.text.strip())
    except ValueError as error:
        raise file.refuse(str(error).removeprefix(f"{file.name}.sql: ")) from None
    query = _FINAL_SEMICOLON.sub("", model.query)
    ((tree,),) = connection.execute("SELECT json_serialize_sql($1)", [query]).fetchall()
    reads = tuple(sorted(_tables_in(msgspec.json.decode(tree)) - {file.name}))
    own = OwnModel(**vars(model), bound=frozenset(statements[0].named_parameters))
    return replace(own, query=query, reads=reads, is_view=False, split=())


def _tables_in(node: object) -> set[str]:
    if isinstance(node, dict):
        if node.get("type") == "BASE_TABLE":
            return {node["table_name"].lower()}
        node = list(node.values())
    return {name for child in node for name in _tables_in(child)} if isinstance(node, list) else set()
