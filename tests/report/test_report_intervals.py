"""Which intervals a report prints and draws, and what it shows in place of the others."""

import pytest
from report.factories import make_trial, write_sweep
from report.queries import query_report, read_estimates

from dlx_report.builder import build_report
from dlx_report.plots import draw_plots


def write_rates(directory, rates):
    trials = [make_trial("a", None, i, i, successes=[rate]) for i, rate in enumerate(rates)]
    return write_sweep(directory, trials)


def test_single_seed_difference_has_no_interval(tmp_path):
    pairs = {"cr": (5, 6), "sfr": (5, 7), "lap": (5, 8)}
    trials = [make_trial(v, d, 1, pair[i]) for i, v in enumerate("ab") for d, pair in pairs.items()]
    write_sweep(tmp_path, trials)

    assert "b 3 1 +2.00 +10.0 -2.00" in query_report(tmp_path)[0]
    assert {row["interval"] for row in read_estimates(build_report([tmp_path]))} == {"none"}


@pytest.mark.parametrize(
    ("rates", "cell", "seed_values"),
    [
        ([0.685, 0.985], "83.5 {68.5, 98.5}", "[0.685, 0.985]"),
        ([1.0] * 3, "100.0 {all 100.0}", "[1.0, 1.0, 1.0]"),
        ([0.0] * 4, "0.0 {all 0.0}", "[0.0, 0.0, 0.0, 0.0]"),
    ],
)
def test_two_seeds_or_equal_rates_show_each_seed(tmp_path, rates, cell, seed_values):
    text, _ = query_report(write_rates(tmp_path, rates), metrics=["success"])
    mean, *_ = read_estimates(build_report([tmp_path], metrics=["success"]))

    assert (mean["interval"], mean["low"], mean["high"]) == ("none", "", "")
    assert mean["seed_values"] == seed_values
    assert cell in text


def test_rate_interval_is_printed_as_bounds_between_0_and_100(tmp_path):
    text, _ = query_report(write_rates(tmp_path, [0.97, 0.98, 0.99]))

    assert "98.0 (89.3 to 100.0)" in text
    assert "1.00 ± 3.93" in text  # The rewards 0, 1 and 2 give (4.303 + 2.5) / sqrt(3).


def test_narrow_interval_is_not_rounded_to_zero(tmp_path):
    write_sweep(tmp_path, [make_trial("a", None, seed, 5 + seed / 10_000) for seed in range(3)])

    assert "5.0001 ± 0.0004" in query_report(tmp_path)[0]


@pytest.mark.parametrize(
    ("seed_count", "band_count", "line_count"), [(1, 0, 0), (2, 0, 2), (3, 1, 0)]
)
def test_curve_has_a_band_or_a_line_per_seed(tmp_path, seed_count, band_count, line_count):
    write_sweep(tmp_path, [make_trial("a", None, seed, seed, 9) for seed in range(seed_count)])

    [[plot]] = draw_plots(build_report([tmp_path], metrics=["reward"]))

    assert plot.svg.count(b"FillBetweenPolyCollection_") == band_count
    assert plot.svg.count(b"stroke-opacity: 0.6") == line_count
