"""Analyses a job on Dask workers that share only a network, undisturbed and then while six are lost.

    python -m tests.benchmarks.lost_workers [--ranks 48] [--latency-ms 20]

It needs `minio`, `ip`, `unshare` and `nsenter` on PATH, Linux and root.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

from ranklake.flows.process import same_imports
from ranklake.tasks.storage.folders import Storage
from tests.benchmarks.namespaces import enter_own_network, host
from tests.benchmarks.s3_scale import SOURCE, fill_bucket, prefect_command, print_diagnosis, small_job
from tests.conftest import wait_until_up
from tests.lake.jobs import tables_of
from tests.lake.servers import Proxy, http_server, running, s3_server, wait_for

SCHEDULER, S3, PREFECT = "10.0.0.1", "10.0.0.2", "10.0.0.3"
WORKERS = tuple(f"10.0.0.{number}" for number in range(11, 18))
DASK = [sys.executable, "-m", "dask"]
_BATCHES = 24
# By then a worker has finished one batch, and staged some tables of the next.
_FILES_OF_SECOND_BATCH = 5
_PIECES_BEFORE_MISHAP = 3


class SlowProxy(Proxy):
    def do_PUT(self):
        self.server.on_write(self.client_address[0], self.path)
        self.forward()


class Writes:
    """What the workers stage. By address, what befalls one in the middle of a batch or of a piece."""

    def __init__(self, in_batch=(), in_piece=()):
        self.in_batch, self.in_piece = dict(in_batch), dict(in_piece)
        self.paths, self.pieces, self._since_first_batch = Counter(), Counter(), {}

    def __call__(self, address, path):
        if address not in WORKERS:
            return
        self.paths[path] += 1
        if "-piece" in path:
            self.pieces[address] += 1
            if self.pieces[address] == _PIECES_BEFORE_MISHAP and address in self.in_piece:
                self.in_piece.pop(address)()
        elif address in self._since_first_batch:
            self._since_first_batch[address] += 1
        elif path.endswith(".json"):
            self._since_first_batch[address] = 0
        if self._since_first_batch.get(address) == _FILES_OF_SECOND_BATCH and address in self.in_batch:
            self.in_batch.pop(address)()


def start_servers(stack, scratch, latency_ms):
    """MinIO itself listens on loopback, so the workers reach it only through the delay."""
    endpoint, _ = stack.enter_context(s3_server(scratch))
    proxy = stack.enter_context(http_server(SlowProxy, S3))
    proxy.upstream, proxy.fault = endpoint, lambda *_: time.sleep(latency_ms / 1000)
    proxy.on_write = Writes()
    prefect = stack.enter_context(running(prefect_command(PREFECT, 4200), scratch / "prefect.log"))
    command = [*DASK, "scheduler", "--host", SCHEDULER, "--no-dashboard"]
    stack.enter_context(running(command, scratch / "scheduler.log"))
    os.environ.update(
        AWS_ENDPOINT_URL=proxy.url,
        PREFECT_API_URL=f"http://{PREFECT}:4200/api",
        RANKLAKE_SERVICE__DASK_SCHEDULER=f"tcp://{SCHEDULER}:8786",
    )
    wait_until_up(prefect, f"{os.environ['PREFECT_API_URL']}/health")
    return proxy


def start_worker(stack, scratch, address):
    machine = stack.enter_context(host(address, scratch))
    options = ["--host", address, "--nthreads", 1, "--no-nanny", "--no-dashboard"]
    command = [*machine.prefix, *DASK, "worker", os.environ["RANKLAKE_SERVICE__DASK_SCHEDULER"], *options]
    return machine, stack.enter_context(running(command, scratch / f"{address}.log", **same_imports()))


def unplug_until_dropped(machine, client):
    """It comes back once its task has gone to another, and may then go on writing."""

    def plug_in():
        wait_for(lambda: not any(machine.address in each for each in client.nthreads()))
        machine.plug_in()

    machine.unplug()
    threading.Thread(target=plug_in, daemon=True).start()


def mishaps(workers, client):
    (doomed, process), (unplugged, _), (unrouted, _) = workers
    return {
        doomed.address: process.kill,
        unplugged.address: lambda: unplug_until_dropped(unplugged, client),
        unrouted.address: lambda: unrouted.lose_route_to(S3, PREFECT),
    }


def analyse(name, proxy, writes):
    """Gives the lake's tables, and its files without the token of their writer."""
    lake, start = f"s3://bench/{name}", time.monotonic()
    proxy.on_write = writes
    status = subprocess.call([sys.executable, "-m", "tests.fanning", "analyze", SOURCE, "--lake", lake])
    finished = sum(count for path, count in writes.paths.items() if path.endswith(".json"))
    print(
        f"{name}: status {status} after {time.monotonic() - start:.0f} s. Workers finished {finished} "
        f"batches and {writes.pieces.total()} pieces, and wrote "
        f"{sum(count > 1 for count in writes.paths.values())} files twice.",
        flush=True,
    )
    if (spared := [*writes.in_batch, *writes.in_piece]) or status:
        sys.exit("the analysis failed" if status else f"nothing befell {', '.join(spared)}")
    files = sorted(re.sub("-[0-9a-f]{12}", "", path) for path in Storage.at(lake).find(""))
    tables = {name: sorted(map(to_nine_digits, rows)) for name, rows in tables_of(lake).items()}
    return tables | {"the list of files": files}


def to_nine_digits(row):
    """The last ones depend on the order in which threads add up."""
    return re.sub(r"\d+\.\d{6,}", lambda number: f"{float(number[0]):.9g}", row)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ranks", type=int, default=48, help="a multiple of 8, from 32")
    parser.add_argument("--latency-ms", type=float, default=20, help="added to each S3 request")
    options = parser.parse_args()
    enter_own_network(SCHEDULER, S3, PREFECT)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(TMPDIR=str(scratch), HOME=str(scratch), PREFECT_HOME=str(scratch / "prefect"))
        os.environ.update(RANKLAKE_WORKERS=str(_BATCHES), RANKLAKE_CONVERT__MIN_BATCH_MB="0")
        proxy = start_servers(stack, scratch, options.latency_ms)
        workers = [start_worker(stack, scratch, address) for address in WORKERS]
        truth = fill_bucket(small_job(options.ranks, "kineto"), scratch)
        client = stack.enter_context(Client(os.environ["RANKLAKE_SERVICE__DASK_SCHEDULER"]))
        client.wait_for_workers(len(WORKERS), timeout=240)
        expected = analyse("undisturbed", proxy, Writes())
        found = analyse(
            "disturbed", proxy, Writes(mishaps(workers[:3], client), mishaps(workers[3:6], client))
        )
        if differing := [name for name in expected if found[name] != expected[name]]:
            sys.exit(f"the lakes differ in {', '.join(differing)}")
        print(
            f"Both lakes have the same {len(found['the list of files'])} files and {len(found) - 1} tables."
        )
        print_diagnosis(truth, "s3://bench/disturbed")


if __name__ == "__main__":
    main()
