"""Runs the diagnosis's models over rows given by hand. Any table that is not given or built is empty."""

from functools import cache

from ranklake.sql.cause_folders import gathered, load_part
from ranklake.tasks.analysis.advice.rules import ADVICE_COLUMNS
from ranklake.tasks.analysis.diagnose.replay import REPLAY_COLUMNS, REPLAY_READS, replay_causes
from ranklake.tasks.analysis.diagnose.sample import SAMPLE_COLUMNS, sample_job
from ranklake.tasks.analysis.diagnose.steps import load_cause_table
from ranklake.tasks.analysis.diagnose.wording import WORDING_COLUMNS, word
from ranklake.tasks.lake.building import build
from ranklake.tasks.lake.engine import fetch_records, load_rows
from tests.models import MODELS, PARAMETERS, Models


@cache
def _empty_tables():
    """Made once: binding a model's whole ancestry costs ten times what the test does."""
    models = Models()
    models.given("raw_offsets", dict.fromkeys(["rank", "step", "reference_rank", "offset_ns"], "BIGINT"))
    models.given("raw_replays", REPLAY_COLUMNS).given("raw_wording", WORDING_COLUMNS)
    models.given("raw_sample", SAMPLE_COLUMNS)
    models.given("raw_advice", {"rule": "VARCHAR", **ADVICE_COLUMNS})
    models.given("raw_rules", {"rule": "VARCHAR", "input": "VARCHAR"})
    load_cause_table(models.connection, PARAMETERS)
    models.present("raw_causes")
    return models


class Given(Models):
    """Its tables lie in a schema of their own, in front of the empty ones."""

    def __init__(self, **parameters):
        super().__init__(**parameters)
        self.connection.execute(f"SET search_path = '{self.schema},{_empty_tables().schema}'")

    def given(self, table, **columns):
        self._provide(table)
        described = self.connection.sql(f'DESCRIBE {_empty_tables().schema}."{table}"').fetchall()
        return super().given(table, {row[0]: row[1] for row in described}, **columns)

    def part(self, part, cause):
        """Gathers one cause's suspects.sql, fix.sql, coverage.sql or verdicts.sql, and no other's."""
        model = gathered(part, {cause: load_part(part)[cause]})
        for source in model.reads:
            self._provide(source)
        build(self.connection, model, self.parameters)
        self.present(model.name)
        return self

    def sample(self):
        self.build("_replayable_operations", "_rank_operations", "_meetings").present("raw_sample")
        limits = (self.parameters[name] for name in ("max_replay_operations", "least_cost_share"))
        load_rows(self.connection, "raw_sample", SAMPLE_COLUMNS, sample_job(self.connection, *limits))
        return self

    def replay(self):
        for table in REPLAY_READS:
            self._provide(table)
        self.present("raw_replays")
        rows = replay_causes(self.connection, self.parameters["least_cost_share"])
        load_rows(self.connection, "raw_replays", REPLAY_COLUMNS, rows)
        return self

    def findings(self):
        worded = map(word, fetch_records(self.build("_reported").connection, "FROM _reported"))
        load_rows(self.connection, "raw_wording", WORDING_COLUMNS, worded)
        return self.records("findings")

    def _provide(self, name):
        if name in MODELS:
            _empty_tables()._provide(name)
