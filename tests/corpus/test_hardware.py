import csv
from importlib.util import find_spec

import pytest
from pytest import approx

import ranklake
from ranklake.tasks.queries.profile_comparison import compare_profiles
from tests.hardware.profile_files import read
from tests.lakes import analysed

# A page prints two decimals, so 1.37 Tbyte/s and 1.10 Ghz are each good to half a percent.
ROUNDING = 0.005
SHARES = ("compute_share", "memory_share", "l1_hit_rate", "l2_hit_rate", "occupancy")


@pytest.fixture(scope="module")
def h100(corpus):
    folder = corpus / "ncu" / "h100-full-roofline"
    with (folder / "expected" / "roofline.csv").open() as file:
        expected = list(csv.DictReader(file))
    profiles = [each for each in read(folder) if find_spec("ncu_report") or each.path != "rms_norm.ncu-rep"]
    assert len(profiles) >= 9
    return profiles, expected


def test_all_forms_of_one_report_agree(h100):
    profiles, expected = h100
    for profile in profiles:
        assert profile.problems == []
        for launch, first, row in zip(profile.launches, profiles[0].launches, expected, strict=True):
            assert (launch.name, launch.grid, launch.block) == (first.name, "(8192, 1, 1)", "(256, 1, 1)")
            assert launch.duration_ns == approx(float(row["duration_ns"]), abs=5)
            assert launch.bytes == approx(float(row["dram_bytes"]), rel=ROUNDING)
            for share in SHARES:
                assert getattr(launch, share) == approx(getattr(first, share), abs=0.00005)


def test_the_forms_with_flop_counts_give_the_roofline(h100):
    profiles, expected = h100
    for profile in profiles:
        for launch, row in zip(profile.launches, expected, strict=True):
            if profile.path.startswith("details"):
                assert launch.flops is None
                continue
            measured = {
                "fp32_flop_per_s": launch.flops * 1e9 / launch.duration_ns,
                "intensity": launch.flops / launch.bytes,
                "peak_fp32_flop_per_s": launch.peak_flops_per_s,
                "peak_dram_byte_per_s": launch.peak_bytes_per_s,
            }
            tolerance = ROUNDING if profile.path == "raw.txt" else 2e-5
            assert measured == approx({name: float(row[name]) for name in measured}, rel=tolerance)


@pytest.mark.parametrize(("name", "launches"), [("gh200-basic-set", 1), ("rtx3070-nvtx-old-and-new", 3)])
def test_releases_and_pages_agree_and_the_basic_set_has_no_flops(corpus, name, launches):
    profiles = [each for each in read(corpus / "ncu" / name) if not each.path.endswith("-rep")]
    durations = [launch.duration_ns for launch in profiles[0].launches]
    assert len(durations) == launches and len(profiles) >= 3
    for profile in profiles:
        assert [launch.duration_ns for launch in profile.launches] == approx(durations, abs=10)
        assert (profile.problems, {launch.flops for launch in profile.launches}) == ([], {None})


@pytest.mark.slow
def test_the_mcu_example_against_a_faster_twin(corpus, tmp_path):
    example = corpus / "musa" / "mcu-printed-example"
    (tmp_path / "twin").mkdir()
    text = (example / "details-console-layout.txt").read_text()
    (tmp_path / "twin" / "details.txt").write_text(text.replace("32.23", "20.95"))
    for source in (example, tmp_path / "twin"):
        analysed(source, tmp_path / "lake")
    (change,) = compare_profiles(ranklake.connect(tmp_path / "lake"), "twin", example.name, "VectorPow")
    assert (change.delta_ns, round(change.change, 2), change.caveats) == (20_950 - 32_230, -0.35, [])


def test_flops_of_the_two_dimensional_matmuls(corpus_run):
    run = corpus_run("ascend/pt-4rank-pp2dp2")
    assert run.rows(
        "SELECT sum(calls), sum(flops), sum(total_ns) FROM kernel_work "
        "WHERE rank = 2 AND family = 'matmul' AND json_array_length(input_shapes, '$[0]') = 2"
    ) == [(340, 15_921_443_766_272, 110_234_200)]


def test_flops_agree_with_the_cycles_that_the_cube_counted(corpus_run):
    """20 cubes at 1650 MHz do 8,192 FLOPs a cycle. This covers the tiled matmuls and attention too."""
    rows = corpus_run("ascend/pt-4rank-pp2dp2").rows(
        "SELECT family, flops, matrix_share * cube_utilisation * total_ns * 20 * 1.65 * 8192 "
        "FROM kernel_work WHERE family IS NOT NULL"
    )
    assert {row[0] for row in rows} == {"matmul", "attention", "attention_grad"}
    for _, flops, counted in rows:
        # Part-filled tiles cost some cycles; a wrong axis or factor would be off by two or more.
        assert flops <= counted < 2 * flops


def test_two_ranks_transfers_give_the_size_of_their_collective(corpus_run):
    """The two stages reduce their shared embedding's gradient: 151,936 by 1,024 values of FP32."""
    query = "SELECT bytes FROM collective_summary WHERE op = 'all_reduce' AND time_ns > 50e6"
    assert corpus_run("ascend/pt-4rank-pp2dp2").rows(query) == [(151_936 * 1024 * 4,)] * 2
