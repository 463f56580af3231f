import base64
import re
import zlib

import pytest

from tests.report.handmade import HOSTILE_HOST, HOSTILE_KERNEL, MS, rendered, runs_row, stored, write_run

PRESS_EVERY_BUTTON = """(async () => {
    for (const button of document.querySelectorAll(".views button")) {
        button.click();
        await new Promise((resume) => setTimeout(resume));
    }
})()"""
DRAWN = """[...document.querySelectorAll("[data-chart]")]
    .filter((chart) => chart.querySelector(".hm image, .point")).map((chart) => chart.dataset.chart)"""
INJECTED = (
    """[window.hacked, ...document.querySelectorAll("img, [href=x], .plot a")].filter(Boolean).length"""
)


def ticks(browser, figure):
    return browser.evaluate(f"[...document.querySelectorAll('#{figure} .ytick')].map((t) => t.textContent)")


def assert_harmless(browser, path):
    assert browser.evaluate(INJECTED) == 0
    assert browser.console == []
    assert browser.requests == [path.as_uri()]


def assert_legible(browser):
    """From a wide, light screen to a dark phone, and from there to paper."""
    assert browser.problems() == []
    browser.become(390, "dark")
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 21, 28)"
    assert browser.problems() == []
    assert browser.problems_on_paper() == []


def test_a_report_draws_offline_and_its_names_stay_text(browser, pair):
    path = stored(pair.lake, pair.slow).path
    browser.open(path)
    assert set(browser.evaluate(DRAWN)) >= {
        *("step_waterfall", "step_split", "rank_map", "host_traffic", "rank_traffic"),
        *("expert_balance", "expert_hot_spots", "step_series", "roofline_points", "timeline"),
    }
    text = browser.evaluate("document.body.innerText")
    for name in (pair.slow, HOSTILE_HOST, HOSTILE_KERNEL):
        assert name in text
    assert ticks(browser, "rank_map") == ticks(browser, "host_traffic") == ["node-000", HOSTILE_HOST]
    browser.evaluate("Plotly.Fx.hover(document.querySelector('#rank_map .plot'), {xval: 1, yval: 1})")
    assert f"rank 5 on {HOSTILE_HOST}" in browser.evaluate("document.querySelector('.hovertext').textContent")
    browser.evaluate("Plotly.Fx.unhover(document.querySelector('#rank_map .plot'))")
    browser.evaluate(PRESS_EVERY_BUTTON)
    assert ticks(browser, "rank_map") == ["stage 0", "stage 1"]
    assert_harmless(browser, path)
    assert_legible(browser)


@pytest.mark.slow
def test_crowded_charts_stay_legible_and_bars_print_without_backgrounds(browser, tmp_path):
    """A slow host among 16, and three roofs a few percent apart."""
    ranks, slow = list(range(512)), list(range(64, 96))
    compute_ns = [90 * MS if rank in slow else 60 * MS for rank in ranks]
    split = {"compute_ns": compute_ns, "exposed_comm_ns": [99 * MS - ns for ns in compute_ns], "idle_ns": MS}
    peaks = {"data_type": ["bf16", "fp16", "tf32"], "peak_flops_per_s": [989e12, 980e12, 960e12]}
    rates = {"flops_per_s": 5e14, "intensity": [100, 400, 900], "peak_bytes_per_s": 3e12, "bound": "compute"}
    write_run(
        tmp_path,
        "job",
        runs=runs_row(512),
        ranks={
            "rank": ranks,
            "host": [f"gpu-{rank // 32:02d}.rack-7.example" for rank in ranks],
            "stage": 0,
            "status": "ok",
        },
        step_time={"rank": ranks, "step": 1, "step_ns": 100 * MS, "is_whole": True, **split},
        slow_ranks={"rank": slow, "is_slow": True, "cause": "slow_device"},
        roofline={"name": "gemm", "duration_ns": MS, **peaks, **rates},
    )
    browser.open(rendered(tmp_path, "job").path)
    assert "Framed: ranks 64–95 on gpu-02.rack-7.example" in browser.evaluate("document.body.innerText")
    browser.evaluate("document.querySelector('#evidence').style.breakBefore = 'page'")
    a4 = {"paperWidth": 8.27, "paperHeight": 11.69, "pageRanges": "1", "printBackground": False}
    pdf = base64.b64decode(browser.call("Page.printToPDF", **a4)["data"])
    streams = re.findall(rb"/FlateDecode[^>]*>> stream\n(.*?)endstream", pdf, re.DOTALL)
    fills = re.findall(rb"([\d.]+) ([\d.]+) ([\d.]+) rg", b"".join(map(zlib.decompress, streams)))
    # The first page has no chart, so the colours of compute and communication are those of the verdict's bar.
    assert {"3b73b9", "e8963a"} <= {
        "".join(f"{round(255 * float(part)):02x}" for part in fill) for fill in fills
    }
    assert_legible(browser)


def test_runs_side_by_side_draw(browser, pair, cli, tmp_path):
    cli("report", "healthy", pair.slow, "--lake", pair.lake, "--out", tmp_path)
    browser.open(tmp_path / "report.html")
    assert browser.evaluate(DRAWN) == ["splits"]
    assert ticks(browser, "splits")[1].startswith("<img src=x")
    assert_harmless(browser, tmp_path / "report.html")
    assert_legible(browser)


def test_the_index_links_to_each_report(browser, pair):
    path = pair.lake / "_reports" / "index.html"
    browser.open(path)
    assert HOSTILE_HOST in browser.evaluate("document.body.innerText")
    links = browser.evaluate("[...document.querySelectorAll('td a')].map((link) => link.href)")
    assert set(links) == {stored(pair.lake, run).path.as_uri() for run in ("healthy", pair.slow)}
    assert_harmless(browser, path)
