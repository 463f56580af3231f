"""Times a large job's stages after conversion: in the flow's process, and with their pieces as tasks.

python -m tests.benchmarks.later_stages JOB LAKE [--rounds 3]
"""

import argparse
import resource
import time
import uuid
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from statistics import median
from unittest.mock import patch

import loky
import psutil

from ranklake.flows import direct
from ranklake.flows.pipeline import run_pipeline
from ranklake.flows.process import collect_garbage_seldom
from ranklake.tasks.analysis.diagnose import steps
from ranklake.tasks.lake.workspace import Workspace
from ranklake.tasks.request import make_request, settings_from

REPLAY = "of that, the replay's"


class TimingRunner(direct.DirectRunner):
    def __init__(self, workers):
        self.workers, self.figures, self.start = workers, Counter(), None

    @contextmanager
    def piece_workers(self, request):
        self.start = time.perf_counter(), time.process_time()
        counting = patch.object(direct, "count_piece_workers", lambda _: self.workers)
        with counting, super().piece_workers(request) as start:
            yield start
            children = psutil.Process().children()
            self.figures["workers' CPU s"] = sum(sum(each.cpu_times()[:2]) for each in children)

    @contextmanager
    def in_replay(self):
        start = time.process_time()
        yield
        self.figures[REPLAY] += time.process_time() - start


def measure(request, workers):
    runner, run_model = TimingRunner(workers), Workspace.run_model

    def run_timed(workspace, model):
        with runner.in_replay() if model.folder == "replay" else nullcontext():
            run_model(workspace, model)

    with (
        # As after an upgrade: the batches are reused, and all else is done again.
        patch("ranklake.tasks.analysis.changes.code_digest", lambda *_: uuid.uuid4().hex),
        patch.object(Workspace, "run_model", run_timed),
        patch.object(steps, "replay_causes", runner.in_replay()(steps.replay_causes)),
    ):
        run_pipeline(request, runner)
    wall, cpu = runner.start
    return {"wall s": time.perf_counter() - wall, "flow's CPU s": time.process_time() - cpu, **runner.figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job")
    parser.add_argument("lake")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    collect_garbage_seldom()
    request, rounds = make_request(options.job, settings_from(None, lake=options.lake)), defaultdict(list)
    for _ in range(options.rounds):
        for workers in (0, loky.cpu_count()):
            rounds[workers].append(figures := measure(request, workers))
            print(workers, "workers:", {name: round(value) for name, value in figures.items()}, flush=True)
    for workers, measured in rounds.items():
        medians = (f"{name} {median(each[name] for each in measured):.0f}" for name in measured[0])
        print(f"Median with {workers} workers: {', '.join(medians)}")
    print(f"The flow took at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB.")


if __name__ == "__main__":
    main()
