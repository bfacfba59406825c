import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from streamer.cli import app
from streamer.errors import RefusedError
from streamer.offline import folder
from streamer.records import SCHEMAS

SHIFT = 400


def prices(bars=600, seed=0):
    """Volatility quadruples at bar `SHIFT`."""
    sizes = np.where(np.arange(bars) < SHIFT, 0.001, 0.004)
    return 100 * np.exp(np.cumsum(sizes * np.random.default_rng(seed).standard_normal(bars)))


@pytest.fixture
def replay(tmp_path):
    def replay(columns, *flags):
        table = pl.DataFrame(columns)
        minutes = pl.datetime(2024, 1, 1) + pl.duration(minutes=pl.int_range(len(table)))
        table.select(minutes.alias("time"), pl.all()).write_csv(tmp_path / "prices.csv")
        arguments = ["replay", str(tmp_path / "prices.csv"), "--bar", "1m", *map(str, flags)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    return replay


def alerts_in(out):
    return [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]


def test_it_prints_the_alert_and_writes_every_file(replay, tmp_path):
    out = tmp_path / "new" / "[out]*"
    printed = replay({"A": prices()}, "--out", out)
    [alert] = alerts_in(out)
    assert (alert["stream"], alert["cause"]) == ("A", "volatility")
    assert "2024-01-01T06:40" < alert["time"] < "2024-01-01T07:00"
    assert alert["message"] in printed
    assert alert["message"] in (out / "report.html").read_text("utf-8")
    assert "Used 600 of 600 rows" in printed
    assert "600 bars of 1 stream gave 1 alert (1 major)." in printed
    assert "Too short" not in printed
    assert len(list(out.iterdir())) == 5
    for kind, rows in {"scores": 600, "surfaces": 0, "forecasts": 0}.items():
        table = pl.read_parquet(out / f"{kind}.parquet", glob=False)
        assert (table.schema, len(table)) == (SCHEMAS[kind], rows)


def test_parts_join_up_to_the_same_scores(replay, tmp_path, monkeypatch):
    replay({"A": prices(), "B": prices(seed=1)}, "--out", tmp_path / "whole")
    monkeypatch.setattr(folder, "_PART_ROWS", 1)
    replay({"A": prices(), "B": prices(seed=1)}, "--out", tmp_path / "parts")
    assert pl.read_parquet(tmp_path / "parts/scores.parquet").equals(pl.read_parquet(tmp_path / "whole/scores.parquet"))


def test_basket_joins_all_symbols(replay, tmp_path):
    replay({"A": prices(), "B": prices(seed=1)}, "--basket", "--out", tmp_path)
    assert {alert["stream"] for alert in alerts_in(tmp_path)} == {"basket"}


def test_a_short_file_says_so(replay):
    assert "Too short to score: A (30 bars)" in replay({"A": prices(30)})


def test_negative_prices_get_the_hint_and_the_hint_works(replay, tmp_path):
    spread = {"OIL": prices() - 100.2}
    printed = replay(spread)
    assert f"Set aside {(spread['OIL'] <= 0).sum()} ticks (first: OIL, row" in printed
    assert 'arithmetic = ["*"] under [market]' in printed
    (tmp_path / "config.toml").write_text('[market]\narithmetic = ["*"]')
    assert "Set aside" not in replay(spread, "--config", tmp_path / "config.toml")


def test_a_symbol_is_neither_markup_nor_an_escape(replay):
    printed = replay({"[/red]:smile:\x1b[2J": prices()})
    assert r"volatility of [/red]:smile:\x1b[2J rose" in printed
    assert "\x1b" not in printed


def test_a_failed_replay_leaves_the_last_ones_files(replay, tmp_path):
    replay({"A": prices()}, "--out", tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    with pytest.raises(RefusedError, match="--basket joins 2"):
        replay({"A": prices()}, "--basket", "--out", tmp_path / "out")
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize(
    ("out", "why"),
    [
        ("prices.csv", "is a file"),
        ("prices.csv/below", "cannot write in"),
        ("taken", "report.html is a folder"),
        ("r\udce9sultats", "not text"),
    ],
)
def test_an_out_that_cannot_be_used_is_refused(replay, tmp_path, out, why):
    (tmp_path / "taken/report.html").mkdir(parents=True)
    with pytest.raises(RefusedError, match=f"--out: .*{why}"):
        replay({"A": prices()}, "--out", tmp_path / out)


def daily(symbol):
    days = pl.date(2000, 1, 1) + pl.duration(days=pl.int_range(pl.len()))
    return pl.DataFrame({symbol: prices()}).select(days.alias("date"), symbol)


def test_the_results_never_replace_an_input(tmp_path):
    daily("A").write_parquet(file := tmp_path / "surfaces.parquet")
    with pytest.raises(RefusedError, match="would replace the input"):
        CliRunner().invoke(app, ["replay", str(file), "--out", str(tmp_path)], catch_exceptions=False)
    assert pl.read_parquet(file).equals(daily("A"))


def test_a_daily_alert_is_dated_by_its_row_whatever_the_bar(tmp_path):
    daily("A").write_csv(file := tmp_path / "daily.csv")
    short, whole = (
        CliRunner().invoke(app, ["replay", str(file), "--bar", bar, "--out", str(tmp_path / bar)]).output
        for bar in ("10s", "1d")
    )
    day = alerts_in(tmp_path / "10s")[0]["time"][:10]
    assert short.startswith(f"{day}  major")
    assert whole.startswith(f"{day}  major")


def test_the_folder_is_written_although_nobody_reads_the_alerts(tmp_path):
    daily("A").write_csv(tmp_path / "daily.csv")
    command = [sys.executable, "-m", "streamer", "replay", "daily.csv", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
    assert alerts_in(tmp_path / "out")


def test_a_symbol_that_the_terminal_cannot_show_is_escaped(tmp_path):
    daily("Nestlé").write_csv(tmp_path / "Zürich.csv")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "streamer", "replay", "Zürich.csv", "--out", "out"]
    assert rb"volatility of Nestl\xe9 rose" in subprocess.check_output(command, cwd=tmp_path, env=ascii_only)
    assert alerts_in(tmp_path / "out")[0]["stream"] == "Nestlé"


def test_out_may_begin_with_a_tilde(replay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    replay({"A": prices()}, "--out=~/results")
    assert alerts_in(tmp_path / "home/results")


def test_a_refusal_is_one_line(tmp_path):
    command = [sys.executable, "-m", "streamer", "replay", "any.csv", "--bar", "soon"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("regimed: setting detector.bar:")
    assert done.stderr.count("\n") == 1


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streamer", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "polars", "aiokafka", "aiohttp"}


def test_a_disk_that_fills_up_is_one_line_and_leaves_no_file(replay, tmp_path):
    replay({"X": prices(5000)})
    limited = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000)); import streamer.__main__"
    command = [sys.executable, "-B", "-c", limited, "replay", tmp_path / "prices.csv", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.startswith(f"regimed: --out: cannot write in {tmp_path / 'out'}: File too large")
    assert list((tmp_path / "out").iterdir()) == []
