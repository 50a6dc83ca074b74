from pathlib import Path

import numpy as np
import pytest

import lowtools
from lowdialect.targets.chips import target_named
from lowdialect.targets.rates import FITTED, H100_RATES
from lowpasses.plan.options import Options
from lowpasses.plan.planner import rank_plans
from lowtools.cli.fit import main
from lowtools.fitting import fit, samples, timings
from lowtools.runtime.rates import store_rates, stored_rates
from sampling import slow

STORED = timings.read(Path(__file__).parents[3] / "benchmarks" / "h100_timings.csv")
ONE_WEIGHT = [each for each in STORED if (each.n, each.k) == (5376, 3072)]
HOPPER = target_named("sm_90a")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("damage", [b"", b"[]", b"\xff{", b'{"digest": "0", "value": [1]}'])
def test_damaged_rates_are_left_unused(damage, tmp_path):
    store_rates("a GPU", H100_RATES)
    (path,) = (tmp_path / "cache" / "rates").iterdir()
    path.write_bytes(damage)
    assert stored_rates("a GPU") is None


def test_the_built_in_rates_suit_the_stored_timings():
    problem = fit.Problem(ONE_WEIGHT, HOPPER, 132)
    right, wrong = map(problem.loss, (H100_RATES, H100_RATES._replace(load_latency=10_000)))
    assert right.mean < min(wrong.mean, 0.03)


def test_a_fit_finds_a_slower_memory(tmp_path, capsys):
    pytest.importorskip("scipy")
    few = ONE_WEIGHT[::6]
    slow = H100_RATES._replace(memory_bandwidth=900)
    cycles = (fit.estimated_cycles(*each, slow) / 1.75 for each in fit._cases(few, HOPPER, 132))
    made = [
        each._replace(nanoseconds=dict(zip(each.nanoseconds, times.astype(int), strict=True)))
        for each, times in zip(few, cycles, strict=True)
    ]
    timings.write(tmp_path / "slow.csv", made)
    assert timings.read(tmp_path / "slow.csv") == made
    main(["--load", str(tmp_path / "slow.csv")])
    printed = dict(line.split("=") for line in capsys.readouterr().out.splitlines()[2:])
    assert list(printed) == list(FITTED)
    assert float(printed["memory_bandwidth"]) == pytest.approx(900, rel=0.2)


@pytest.mark.parametrize("name", ["sm_80", "sm_100a", "gfx942", *map(slow, ["sm_120a", "gfx1201"])])
def test_the_planner_takes_what_is_fitted_to_another_targets_samples(name):
    pytest.importorskip("scipy")
    target = target_named(name)
    timed = [
        each._replace(nanoseconds={m: 5000 + 10 * m + 99 * number for m in each.nanoseconds})
        for number, each in enumerate(samples.kernels_for(1024, 1024, {"target": name})[::4])
    ]
    store_rates("a GPU", fit.Problem(timed, target, target.num_sms).fitted())
    assert min(rates := stored_rates("a GPU")) > 0
    square = np.ones((64, 64), "f2")
    assert (lowtools.matmul(square, square, target=name, rates=rates) == 64).all()


@pytest.mark.parametrize("flag", ["--wieghts", "--weights=many", "--device=sim", "--load"])
def test_a_bad_flag_is_an_error_with_status_1(flag, capsys):
    with pytest.raises(SystemExit) as stop:
        main([flag])
    assert stop.value.code == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and line.endswith("; see low-fit --help")
    assert flag.partition("=")[0] in line


def test_stored_rates_are_those_of_one_model_of_gpu_and_change_the_estimate():
    assert stored_rates("a GPU") is None
    store_rates("a GPU", H100_RATES._replace(memory_bandwidth=450))
    assert stored_rates("another GPU") is None
    subject = samples.subject_for(1024, 1024)
    options = {"expect": (16, 1024, 1024), "tile": (64, 64, 64)}
    usual, slow = (
        rank_plans(subject, HOPPER, Options(**options, rates=rates))[0].estimate.cycles
        for rates in (None, stored_rates("a GPU"))
    )
    assert slow > usual


def test_rates_of_the_wrong_length_are_refused():
    with pytest.raises(lowtools.Error, match=f"rates takes {len(FITTED)} positive numbers"):
        lowtools.matmul(*np.ones((2, 8, 8), "f2"), rates=(1.0, 2.0))


def test_rates_that_the_cache_cannot_keep_are_not_said_to_be_stored(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_CACHE_BYTES", "100")
    with pytest.raises(lowtools.Error, match="no room for the rates"):
        store_rates("a GPU", H100_RATES)


def test_no_trial_of_the_fit_makes_a_time_negative():
    problem = fit.Problem(ONE_WEIGHT, HOPPER, 132)
    logs = np.array([[5.0 * (name == "narrower") for name in FITTED]])
    assert np.isfinite(problem._residuals(logs)).all()


HEADER = "n;k;options;m:nanoseconds"
PLAN = "tile=64,64,64 warps=4,1 stages=4 schedule=grouped"


def test_blank_lines_and_repeated_headers_are_passed_over(tmp_path):
    text = f'{HEADER}\r\n\r\n64;128;"{PLAN}";1:5 2:6\r\n;;;\r\n{HEADER}'
    (path := tmp_path / "saved.csv").write_bytes(text.encode("utf-8-sig"))
    assert timings.read(path) == [timings.Timed(64, 128, PLAN, {1: 5, 2: 6})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"8;8;{PLAN};1:1\n8;8;{PLAN};2:1", "1:1: error: expected the header"),
        (HEADER.replace(";", ","), "1:1: error: expected the header"),
        (f"{HEADER}\n8;8;{PLAN}", "2:1: error: expected n;k;options"),
        (f"{HEADER}\n8;8;{PLAN};", "2:1: error: expected n;k;options"),
        (f"{HEADER}\n8;8;{PLAN};1:0", "2:1: error: expected n;k;options"),
        (f"{HEADER}\n\n8;x;{PLAN};1:1", "3:1: error: expected n;k;options"),
        (f"{HEADER}\n8;8;{PLAN};1:1 1:2", "2:1: error: an M is timed twice"),
        (f"{HEADER}\n8;8;{PLAN};1:{10**22}", "2:1: error: 10+ is too large"),
        (f"{HEADER}\n8;8;{PLAN};{10**22}:1", "2:1: error: 10+ is too large"),
        pytest.param(f"{HEADER}\n{'8' * 200_000}", "2:1: error: field larger", id="a long line"),
        ("", "1:1: error: expected the header"),
        (f"{HEADER}\n8;8;{PLAN} tile=64,16;1:1", "2:1: error: tile takes a size for each"),
        (f"{HEADER}\n8;8;{PLAN} tiel=1;1:1", "2:1: error: low-compile has no option tiel"),
        (f"{HEADER}\n8;8;{PLAN} rank=1;1:1", "2:1: error: rank is no part of a plan"),
        (f"{HEADER}\n8;8;tile=64,64,64 stages=2;1:1", "2:1: error: .* lack warps, schedule"),
    ],
)
def test_a_bad_line_of_timings_is_located(text, message, tmp_path):
    (path := tmp_path / "bad.csv").write_text(text)
    with pytest.raises(lowtools.Error, match=rf"bad\.csv:{message}"):
        timings.read(path)


def test_a_timed_plan_that_is_invalid_is_named():
    timed = timings.Timed(64, 128, PLAN.replace("4,1", "3,1"), {1: 5})
    with pytest.raises(lowtools.Error, match=r"`64;128;tile=.*` is no kernel for sm_90a"):
        fit.Problem([timed], HOPPER, 132)
