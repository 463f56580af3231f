"""A model is one .sql file. Its header is the one description of its table:

    -- What it holds. One row per what.
    -- reads: other_model, an_input
    -- order: rank, step
    -- rank     INTEGER NOT NULL  Global rank.
    -- step_ns  BIGINT            Length of the step.

A model with columns is stored in the lake, cast to those types and sorted by `order`. One without is
a working table. Either is built as a view if its header has the line `-- view`. A leading underscore
marks a name as internal. `$name` in the query is bound from the settings. An advisor rule's header
may have `-- needs: input`, without which the rule is not checked; with `, training` after it, the
rule is left out for a server. A table that a Python step writes has a blank line and `-- Written by FILE`
in the place of its query. A stored table of sql/ranks may have lines such as `-- requires: raw_links`, with
or without a WHERE. In a batch that has none of those raw rows it is left empty, and its query is not run.

`-- split by rank: collectives, collective_waits`, after `reads`, says that the query gives the same rows if
it is run on those tables' rows of some ranks at a time. The key may be several columns, and a table may be
one that it reads through a view. Once the first table is large, the pieces run in turn, or as tasks.

Every analysis checks what the header promises: each NOT NULL and, of a public table of the whole job,

- that its key is unique: `-- key: columns`, `-- key: none`, or else the ascending columns of `order`;
- that shares lie between 0 and 1: columns named *share, described as "Share of" or listed in `-- shares:`,
  unless they are listed in `-- unbounded:`;
- the conditions `-- total: a + b = c` and `-- saving: cost_ns <= stake_ns`. They may query what it reads.
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

_COLUMN = re.compile(r"(\w+) {2,}([A-Z]+(?:\[\])?)( NOT NULL)? {2,}(\S.*)")
_SPLIT = "split by "
_LISTS = ("reads", "order", "needs", "key", "shares", "unbounded")
_WRITTEN_BY_PYTHON = "-- Written by "
_CONDITIONS = ("total", "saving", "requires")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    is_required: bool
    description: str


@dataclass(frozen=True)
class Model:
    name: str
    description: str
    columns: tuple[Column, ...]
    is_view: bool
    query: str
    folder: str = ""
    """Below sql/."""
    reads: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    shares: tuple[str, ...] = ()
    unbounded: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    split_by: tuple[str, ...] = ()
    total: tuple[str, ...] = ()
    saving: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()

    @property
    def makes(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def types(self) -> dict[str, str]:
        return {each.name: each.type for each in self.columns}

    @property
    def split_key(self) -> str:
        return self.split_by[0] if len(self.split_by) == 1 else f"hash({', '.join(self.split_by)})"

    @property
    def parameters(self) -> set[str]:
        return set(re.findall(r"\$([a-z]\w*)", self.query))

    @property
    def typed_query(self) -> str:
        """The query, with exactly the columns and types of the header."""
        if not self.columns:
            return self.query
        casts = ", ".join(f'CAST("{each.name}" AS {each.type}) AS "{each.name}"' for each in self.columns)
        return f"SELECT {casts} FROM (\n{self.query}\n)"


def parse_model(name: str, text: str) -> Model:
    lines = text.splitlines()
    header_length = next(number for number, line in enumerate(lines) if not line.startswith("--"))
    description: list[str] = []
    lists: dict[str, tuple[str, ...]] = dict.fromkeys(_LISTS + _CONDITIONS, ())
    columns: list[Column] = []
    is_view = False
    for line in (line[3:] for line in lines[:header_length]):
        label, _, value = line.partition(": ")
        if line == "view":
            is_view = True
        elif value and label in lists:
            lists[label] += tuple(value.split(", ")) if label in _LISTS else (value,)
        elif lists["reads"] and label.startswith(_SPLIT):
            lists["split"] = tuple(value.split(", "))
            lists["split_by"] = tuple(label.removeprefix(_SPLIT).split(", "))
        elif match := _COLUMN.fullmatch(line):
            columns.append(Column(match[1], match[2], bool(match[3]), match[4]))
        elif columns and line.startswith(" "):
            columns[-1] = replace(columns[-1], description=f"{columns[-1].description} {line.strip()}")
        elif lists["reads"]:
            raise ValueError(f"{name}.sql: cannot read the header line {line!r}")
        else:
            description.append(line)
    query = "\n".join(lines[header_length:]).strip()
    query = "" if query.startswith(_WRITTEN_BY_PYTHON) else query
    return Model(name, " ".join(description), tuple(columns), is_view, query, "", **lists)


@cache
def load_folder(folder: str) -> tuple[Model, ...]:
    """The models in a folder of sql/ and below it. Two of them may share a name, if not a folder."""
    models: list[Model] = []
    for entry in sorted((resources.files("ranklake.sql") / folder).iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            models += load_folder(f"{folder}/{entry.name}")
        elif entry.name.endswith(".sql"):
            model = parse_model(entry.name.removesuffix(".sql"), entry.read_text(encoding="utf-8"))
            models.append(replace(model, folder=folder))
    return tuple(models)
