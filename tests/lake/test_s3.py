import errno
import os
import random
import shutil
import socket
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from zlib import crc32

import aiohttp
import pytest

from ranklake.tasks.errors import UsageError
from ranklake.tasks.ingest import prefetch
from ranklake.tasks.lake.engine import open_duckdb
from ranklake.tasks.lake.manifest import FORMAT_VERSION, Manifest
from ranklake.tasks.lake.table_files import TableFiles
from ranklake.tasks.readers.base import Capture, SourceFile
from ranklake.tasks.simulator import Job, simulate
from ranklake.tasks.storage import s3, s3_reader
from ranklake.tasks.storage.create_once import require_create_once
from ranklake.tasks.storage.failures import OutageError
from ranklake.tasks.storage.folders import Storage
from tests.conftest import free_port
from tests.lake.jobs import analyse, manifest_of, rows, tables_of
from tests.lake.servers import STORE_HOST, OtherStore, Proxy, http_server, s3_server

QUARANTINED = "SELECT rank FROM ranks WHERE status = 'quarantined'"


class Ways(NamedTuple):
    """Each of these stores refuses botocore's checksums, and none honours If-None-Match."""

    path_style_code: str | None = None
    if_none_match_status: int | None = None
    own_header: str | None = None
    ignores_long_ranges: bool = False


OSS = Ways("SecondLevelDomainForbidden", 501, "x-oss-forbid-overwrite", ignores_long_ranges=True)
STORES = {
    "oss": OSS,
    "cos": Ways("PathStyleDomainForbidden", None, "x-cos-forbid-overwrite"),
    "obs": Ways("VirtualHostDomainRequired", 400, "x-obs-forbid-overwrite"),
    "path-style": Ways(own_header="x-cos-forbid-overwrite"),
}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as (url, _):
        yield url


@pytest.fixture
def bucket(endpoint, reference, monkeypatch):
    """A new bucket that holds the job."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setattr(s3, "PAUSES_S", [pause / 100 for pause in s3.PAUSES_S])
    uri = f"s3://{uuid.uuid4().hex}"
    Storage.at(uri).filesystem.mkdir(uri)
    upload(reference.job, f"{uri}/job")
    return uri


@pytest.fixture(scope="module")
def proxies(endpoint):
    """Shared, as each new address costs a new S3 client."""
    with http_server(Proxy) as proxy, http_server(OtherStore) as store:
        proxy.upstream = store.upstream = endpoint
        yield {Proxy: proxy, OtherStore: store}


@pytest.fixture
def proxy(bucket, proxies, monkeypatch):
    server = proxies[Proxy]
    server.fault, server.requests = lambda method, path: None, []
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


@pytest.fixture
def store(bucket, proxies, monkeypatch):
    """Aliyun OSS, unless `ways` is changed. Its names lead to loopback, and no other is looked up."""
    resolve = socket.getaddrinfo

    def on_loopback(host, *arguments, **options):
        assert host.endswith((STORE_HOST, "127.0.0.1"))
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", on_loopback)
    monkeypatch.setattr(aiohttp.connector, "DefaultResolver", aiohttp.ThreadedResolver)
    monkeypatch.setenv("no_proxy", "*")
    server = proxies[OtherStore]
    server.ways, server.bytes_sent, server.requests = OSS, 0, []
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{STORE_HOST}:{server.server_port}")
    return server


def upload(folder, uri):
    for file in filter(os.path.isfile, folder.rglob("*")):
        Storage.at(uri).write(file.relative_to(folder).as_posix(), file.read_bytes())


def download(uri, folder):
    lake = Storage.at(uri)
    paths = lake.find("")
    for path, data in zip(paths, lake.each(lake.read, paths), strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


@pytest.mark.slow
def test_aliyun_oss_gives_the_tables_of_a_local_folder_and_keeps_no_credential(
    bucket, store, endpoint, tmp_path, cli, monkeypatch
):
    job, lake = tmp_path / "it's [a]*=b 运行", f"{bucket}/lake"
    simulate(Job(dp=3, steps=3, microbatches=1, format="ascend-db"), job)
    analyse(job, tmp_path / "lake")
    upload(job, f"{bucket}/{job.name}")
    result = cli("analyze", f"{bucket}/{job.name}", "--lake", lake, "--direct", "--workers", 1)
    assert result.returncode == 0
    assert sum(headers["host"].startswith(STORE_HOST) for *_, headers in store.requests) == 1
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)  # past the proxy, which doubles the cost
        assert tables_of(lake) == tables_of(tmp_path / "lake")
        copy = download(lake, tmp_path / "copy")
    files = Storage.at(copy).find("")
    data = {
        path for path in files if path.endswith((".parquet", ".tmp")) and not path.endswith("/all.parquet")
    }
    assert data == manifest_of(lake, job.name).paths
    written = b"".join((copy / path).read_bytes() for path in files).decode(errors="replace") + result.stderr
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in written
    assert cli("prune", "--lake", lake, "--older-than", 0).returncode == 0
    assert Storage.at(lake).find("kernels") == []
    assert rows(lake, "SELECT ranks_usable FROM runs") == [(3,)]


@pytest.mark.slow
def test_errors_and_cut_connections_are_survived(bucket, proxy, endpoint, reference, tmp_path, monkeypatch):
    tries, injected = Counter(), Counter()

    def fault(method, path):
        """The first try of each request fails, and for a capture or a manifest several do."""
        tries[method, path] += 1
        faults = ["lost", 503, "cut", 500]
        if path.endswith(".json"):
            chosen = [None, *faults][tries[method, path] % 5]
        else:
            chosen = faults[crc32(path.encode()) % 4] if tries[method, path] == 1 else None
        injected[chosen] += 1
        return chosen

    proxy.fault = fault
    analyse(f"{bucket}/job", f"{bucket}/lake")
    assert all(injected[each] > 10 for each in ("lost", "cut", 500, 503))
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    assert tables_of(download(f"{bucket}/lake", tmp_path)) == reference.tables


def test_a_source_is_listed_once_and_an_unchanged_rerun_asks_for_nothing_else(bucket, proxy, tmp_path):
    analyse(f"{bucket}/job", tmp_path / "lake")
    paths = Counter(path.partition("?")[0].rpartition("/")[2] for _, path in proxy.requests)
    # Each of the two readers peeks into a .json file, and then it is fetched.
    assert paths == {bucket.removeprefix("s3://"): 1, **{f"rank{rank}.json": 3 for rank in range(4)}}
    proxy.requests.clear()
    analyse(f"{bucket}/job", tmp_path / "lake")
    assert len(proxy.requests) == 1


def test_an_outage_quarantines_nobody_and_a_denied_object_only_while_it_is_denied(
    bucket, proxy, tmp_path, cli, batches_of_two, converted, no_report
):
    source, lake = f"{bucket}/job", tmp_path / "lake"

    def asked(name):
        return sum(path.endswith(name) for _, path in proxy.requests)

    for good in (0, 2):  # it begins during discovery, then during conversion
        proxy.fault = lambda method, path, good=good: (
            503 if path.endswith("rank3.json") and asked("rank3.json") > good else None
        )
        result = cli("analyze", source, "--lake", lake, "--direct", "--workers", 1)
        assert result.returncode == 1
        assert "rank3.json: the S3 server still failed after 7 tries (SlowDown)" in result.stderr
        assert asked("rank3.json") == good + 7
        proxy.requests.clear()

    proxy.fault = lambda method, path: 403 if path.endswith("rank2.json") else None
    analyse(source, lake)
    assert converted.count([0, 1]) == 1
    assert rows(lake, QUARANTINED) == rows(lake, f"{QUARANTINED} AND reason LIKE '%access denied%'") == [(2,)]
    assert asked("rank2.json") <= 3
    proxy.fault = lambda method, path: None
    analyse(source, lake)
    assert rows(lake, QUARANTINED) == []


def test_each_kind_of_unusable_source_has_its_own_message(bucket, proxy, tmp_path, cli, monkeypatch):
    def outcome(source, lake=tmp_path / "lake"):
        result = cli("analyze", source, "--lake", lake, "--direct")
        (line,) = result.stderr.splitlines()
        assert "hunter2" not in line
        return f"{result.returncode} {line}"

    assert outcome("s3://absent/job") == "2 ranklake: s3://absent/job/: the bucket 'absent' does not exist"
    assert outcome(f"{bucket}/job", "s3://absent/lake").endswith("the bucket 'absent' does not exist")
    assert outcome(f"{bucket}/jo") == f"3 ranklake: {bucket}/jo: no profiler capture was found. It is empty"
    assert outcome("s3://key:hunter2/x@bucket/job").startswith("2 ranklake: a URI with a password")
    proxy.fault = lambda method, path: 403
    assert outcome(f"{bucket}/job") == f"1 ranklake: {bucket}/job/: access denied"
    proxy.fault = lambda method, path: None
    if shutil.which("minio"):  # moto takes any key
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        assert "the credentials were refused" in outcome(f"{bucket}/job")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert "after 7 tries (EndpointConnectionError)" in outcome(f"{bucket}/job")


def test_an_upload_that_nobody_takes_ends_as_an_outage(monkeypatch):
    monkeypatch.setattr(s3, "PAUSES_S", [0])
    monkeypatch.setattr(s3.S3, "read_timeout", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(OutageError, match=r"after 2 tries \(TimeoutError\)"):
            Storage.at("s3://bucket").write("file", b"rows")


def test_only_one_of_many_racing_writers_creates_a_file(bucket):
    assert_one_of_many_creates(Storage.at(bucket))


def assert_one_of_many_creates(storage):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: storage.create("manifest", b"%d" % number), range(8)))
    assert won.count(True) == 1
    assert storage.read("manifest") == b"%d" % won.index(True)


def test_an_object_is_read_whole_across_blocks_and_never_from_two_versions(bucket, monkeypatch):
    monkeypatch.setattr(s3_reader, "_LARGEST_BLOCK_BYTES", 4000)
    storage, data = Storage.at(bucket), random.Random(0).randbytes(20_001)
    storage.write("object", data)
    storage.write("empty", b"")
    assert storage.read("empty") == b""
    with storage.open("object", 1000) as file:
        assert b"".join(iter(lambda: file.read(777), b"")) == data
        file.seek(5)
        assert file.read(9000) == data[5:9005]
    with storage.open("object", 1000) as file:
        storage.write("object", data[::-1])
        with pytest.raises(OSError, match="replaced") as raised:
            file.read()
    assert raised.value.errno == errno.ESTALE


def test_prefetching_runs_ahead_within_its_budget_and_leaves_unused_parts(bucket, proxy, monkeypatch):
    monkeypatch.setattr(prefetch, "BUDGET_BYTES", 300)
    captures = []
    for rank in range(8):
        Storage.at(bucket).write(f"used{rank}", bytes([rank]) * 100)
        files = {part: SourceFile(f"{part}{rank}", 100, "") for part in ("used", "spare")}
        captures.append(Capture("reader", str(rank), "form", files))
    proxy.requests.clear()
    source, held = prefetch.PrefetchedSource.over(Storage.at(bucket)), []
    with source.prefetching(captures) as begin:
        for rank in range(8):
            begin()
            held.append(len(source._downloads))
            assert source.read(f"used{rank}") == bytes([rank]) * 100
    assert held == [0, 3, 3, 3, 3, 3, 2, 1]
    assert sorted(path.rpartition("/")[2] for _, path in proxy.requests) == [f"used{n}" for n in range(8)]


def test_many_threads_can_read_one_large_file_of_a_remote_lake(bucket, tmp_path):
    connection, file, count = open_duckdb(threads=8), tmp_path / "large.parquet", 2_000_000
    connection.sql(f"SELECT range AS n, hash(range) AS noise FROM range({count})").write_parquet(str(file))
    Storage.at(bucket).upload(file, "large.parquet")
    files = TableFiles(Storage.at(bucket), None)
    files.manifests = [Manifest(FORMAT_VERSION, "job", 1, "", {"large": ["large.parquet"]}, [])]
    connection.register_filesystem(files)
    query = f"SELECT sum(n), count_if(noise = hash(n)) FROM read_parquet('{files.pattern('large')}')"
    assert connection.sql(query).fetchall() == [(count * (count - 1) // 2, count)]


@pytest.mark.parametrize("name", STORES)
def test_other_stores_take_each_kind_of_request_and_create_a_key_once(bucket, store, name):
    store.ways, storage = STORES[name], Storage.at(bucket)
    assert not storage.filesystem.exists(storage.path("first"))  # a HEAD is refused without a reason
    assert_one_of_many_creates(storage)
    storage.move("manifest", "moved")
    storage.copy("moved", "copy")
    assert storage.find("") == ["copy", *storage.find("job"), "moved"]
    storage.filesystem.rm([storage.path("moved"), storage.path("copy")])
    assert storage.find("") == storage.find("job")


def test_a_large_object_goes_up_and_comes_down_once_in_parts(bucket, store, tmp_path):
    storage, data, part = Storage.at(bucket), random.Random(0).randbytes(11 << 20), 5 << 20
    (tmp_path / "large").write_bytes(data)
    storage.filesystem.put_file(tmp_path / "large", storage.path("large"), chunksize=part, mode="create")
    assert sum("partNumber" in path for _, path, _ in store.requests) == 3
    with pytest.raises(FileExistsError):
        storage.filesystem.pipe_file(storage.path("large"), data[::-1], chunksize=part, mode="create")
    store.bytes_sent = 0
    assert storage.read("large") == data
    assert store.bytes_sent == len(data)


@pytest.mark.parametrize("ways", [OSS._replace(own_header=None), Ways()], ids=["refuses", "ignores"])
def test_a_store_that_cannot_create_a_key_once_is_a_source_but_no_lake(bucket, store, cli, converted, ways):
    store.ways, lake = ways, Storage.at(f"{bucket}/lake")
    result = cli("analyze", f"{bucket}/job", "--lake", lake.uri(), "--direct", "--workers", 1)
    assert (result.returncode, converted, lake.find("")) == (2, [], [])
    assert f"{bucket}: this bucket cannot hold a lake" in result.stderr
    lake.write("manifest", b"first")
    for attempt in (lambda: require_create_once(lake), lambda: lake.create("manifest", b"second")):
        with pytest.raises(UsageError, match="cannot hold a lake"):
            attempt()
    assert (lake.find(""), lake.read("manifest")) == (["manifest"], b"first")


@pytest.mark.parametrize(
    ("variable", "profile", "error"),
    [
        ("when_supported", "", "injected"),
        (None, "request_checksum_calculation = when_supported", "injected"),
        (None, "s3 =\n  addressing_style = path", "needs the bucket in the host name"),
    ],
)
def test_the_users_own_aws_settings_win(bucket, store, tmp_path, monkeypatch, variable, profile, error):
    (tmp_path / "config").write_text(f"[default]\n{profile}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    if variable:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", variable)
    with pytest.raises((OSError, UsageError), match=error):
        Storage.at(bucket).write("object", b"data")
    assert ("x-amz-checksum-crc32" in store.requests[-1][2]) == (error == "injected")
