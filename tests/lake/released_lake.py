"""Keeps a small lake as this code writes it, for later releases to open. Its argument names the archive."""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import fsspec

import ranklake
from ranklake.flows.cli import run
from ranklake.tasks.simulator import Fault, Job, simulate
from tests.hardware import profile_files
from tests.readers import ascend_files
from tests.traces import Trace

FOLDER = Path(__file__).with_name("released")
SLOW_RANK = 2
JOB = {"dp": 4, "layers": 1, "microbatches": 2, "steps": 5, "format": "ascend-db"}
TARGET = '[benchmarks.targets.experts]\nsource = "plan"\nstep_ms = 1000'
RUNS = {
    "healthy": Job(**JOB),
    "slow": Job(**JOB, faults=(Fault.parse(f"slow_device:ranks={SLOW_RANK},factor=1.5"),)),
    "experts": Job(
        **JOB | {"dp": 2, "pp": 2, "ep": 2, "steps": 6, "format": "kineto"},
        faults=(Fault.parse("step_jitter:ranks=1,steps=3,delay_ms=80"),),
    ),
    "unknown": Job(**JOB | {"format": "kineto"}, custom_collectives=True),
}


def write_rare_inputs(folder):
    """What fills the tables that a simulated job leaves empty."""
    tables = ascend_files.database_tables()
    strings = tables["STRING_IDS"][1]
    strings += [(len(strings), "AI_CPU"), (len(strings) + 1, "read")]
    tables["COMPUTE_TASK_INFO"] = ("name, globalTaskId, opType, taskType", [(1, 0, 2, len(strings) - 2)])
    samples = [(4, ascend_files.at(time), 7e9, 0, len(strings) - 1) for time in (0, 150)]
    tables["HBM"] = ("deviceId, timestampNs NUMERIC, bandwidth, hbmId, type", samples)
    tables["ENUM_MODULE"] = ("id, name", [(3, "HCCL")])
    tables["NPU_MODULE_MEM"] = ("moduleId, totalReserved, deviceId", [(3, 4096, 4)])
    ascend_files.write_capture(folder / "npu", {"ascend_pytorch_profiler_2.db": tables})
    server = Trace(0, 4, groups=[("7", "EXPERT_MODEL_PARALLEL_GROUP", [0, 3])])
    for step in range(4):
        start, memory = 1000 * (step + 1), {"Device Id": 0, "Total Allocated": 512, "Total Reserved": 2048}
        server.step(step, start, start + 1000).kernel(start + 100, start + 900, launched=start + 70)
        server.host("nn.Module: Linear_0", start + 60, start + 800, "python_function")
        server.comm(start + 900, start + 1000, "all_to_allv", group="7")
        server.host("execute_context_0(0)_generation_8(8)", start + 50, start + 900, "user_annotation")
        server.host("[memory]", start + 500, start + 500, "cpu_instant_event", **memory, Bytes=512, Addr=step)
        server.events[-1]["ph"] = "i"
    server.write(folder / "rank0.json")
    totals = [{"Total Time(ns)": 1500, "Instances": 3, "Max(ns)": 600, "Name": "gemm"}]
    (folder / "rank1_musa_gpu_kern_sum.json").write_text(json.dumps(totals))
    (folder / "scale.csv").write_text(profile_files.details_csv(profile_files.DETAILS))


def write_lake(scratch):
    lake = scratch / "lake"
    for name, job in RUNS.items():
        simulate(job, scratch / name)
    write_rare_inputs(scratch / "rare")
    assert run(["simulate", str(scratch / "hung"), "--hang", "never_issued"]) == 0
    (config := scratch / "ranklake.toml").write_text(TARGET)
    for name in (*RUNS, "rare", "hung"):
        # From memory, so that the manifests name no folder of the machine that wrote them.
        fsspec.filesystem("memory").put(str(scratch / name), f"/jobs/{name}", recursive=True)
        job = "nightly" if name in ("healthy", "slow") else name
        ranklake.analyze(f"memory://jobs/{name}", lake, job=job, config=config, direct=True, workers=1)
        if name == "healthy":
            assert run(["baseline", "pin", name, "--lake", str(lake)]) == 0
    with ranklake.connect(lake) as views:
        names = [name for (name,) in views.sql("SHOW TABLES").fetchall() if not name.startswith("_")]
        empty = [name for name in names if not views.sql(f'FROM "{name}" LIMIT 1').fetchall()]
    assert not empty, f"an empty table guards nothing: {empty}"
    return lake


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(name):
    with tempfile.TemporaryDirectory() as scratch:
        entries = sorted(write_lake(Path(scratch)).iterdir())
        with tarfile.open(FOLDER / f"{name}.tar.xz", "x:xz") as archive:
            for entry in entries:
                if entry.name != "_reports":  # megabytes of script, and rendered again on request
                    archive.add(entry, entry.name, filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
