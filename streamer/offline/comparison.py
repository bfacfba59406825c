"""Two files through the engine's bars to the two-sample test, and its verdict in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from detectors.arrays import Floats
from detectors.regimes.hindsight.two_sample import FEWEST_RETURNS, LEVEL, Comparison, Difference, compare_returns
from streamer.config import Config
from streamer.engine.routing import route
from streamer.engine.settings import MOST_MEMBERS, EngineSettings
from streamer.errors import RefusedError
from streamer.feeds.files.reader import Reading, read_files
from streamer.feeds.settings import FileOptions
from streamer.patterns import matches
from streamer.references import returns_of

_SHOWN = 3  # differences of each measure


def compare_files(first: Path, second: Path, options: FileOptions, config: Config) -> Iterator[str]:
    """Lines for a person to read. They hold text from the files."""
    paths = first, second
    readings = [read_files([path], options, config.messages) for path in paths]
    names, joint = _match(paths, *(sorted(reading.summary.symbols) for reading in readings))
    samples, paces = [], []
    for label, path, reading in zip("AB", paths, readings, strict=True):
        symbols = names if joint else sorted(reading.summary.symbols & set(names) or reading.summary.symbols)
        returns, pace, faults = _returns(path, reading, symbols, joint, config)
        samples.append(returns)
        paces.append(pace)
        yield f"{label}: {path}, {len(returns):,} returns, bars {str(pace).removesuffix(', 0:00:00')} apart."
        notes = [*reading.summary.lines(), *faults]
        if not joint and len(symbols) > 1:
            notes.append(f"Its {len(symbols):,} symbols are taken as separate runs of one market.")
        if left_out := len(reading.summary.symbols) - len(symbols):
            notes.append(f"Left out {left_out:,} of its symbols, which the other file lacks.")
        yield from (f"   {note}" for note in notes)
    if max(paces) > 1.5 * min(paces):
        yield "The bars differ in length, which alone can explain a difference. --bar gives both the same."
    yield ""
    arithmetic = matches(pl.Series(list(readings[0].summary.symbols)), config.market.arithmetic).any()
    yield from _verdict(compare_returns(*samples), names, bool(arithmetic))


def _match(paths: tuple[Path, Path], first: list[str], second: list[str]) -> tuple[list[str], bool]:
    """What to call the assets, and whether they are a basket."""
    shared = sorted(set(first) & set(second))
    if not (first and second):
        raise RefusedError(f"{paths[bool(first)]} has no prices to compare: options are left out")
    if len(shared) > MOST_MEMBERS:
        raise RefusedError(f"the files share {len(shared):,} symbols, and a basket holds at most {MOST_MEMBERS}")
    if not shared and min(len(first), len(second)) > 1:
        raise RefusedError(
            f"the files share no symbol (one has {first[0]!r}, the other {second[0]!r}): use the same names in both"
        )
    return shared or ["the price"], len(shared) > 1


def _returns(
    path: Path, reading: Reading, symbols: list[str], joint: bool, config: Config
) -> tuple[Floats, timedelta, list[str]]:
    """(bars, assets), the usual time between bars, and what was wrong with any ticks."""
    settings = EngineSettings(detector=config.detector, market=config.market, streams=config.streams)
    settings = settings.as_one_basket(symbols) if joint else settings
    batches = (route(ticks.filter(pl.col("symbol").is_in(symbols)), settings) for ticks in reading)
    rejected: Counter[str] = Counter()
    bars = returns_of(settings, batches, rejected).sort("stream", maintain_order=True)
    faults = [f"Set aside {count:,}: {fault}." for fault, count in rejected.most_common()]
    returns = bars["returns"].list.to_array(len(symbols) if joint else 1).to_numpy()
    returns = returns[~np.isnan(returns).any(axis=1)]
    if len(returns) < FEWEST_RETURNS:
        advice = " ".join(faults) or "Try more data or a shorter --bar."
        raise RefusedError(f"{path} gives {len(returns)} returns, and the test needs {FEWEST_RETURNS}. {advice}")
    return returns, bars.select(pl.col("time").diff().over("stream").median()).item(), faults


def _verdict(result: Comparison, names: list[str], arithmetic: bool) -> Iterator[str]:
    found = "they differ" if result.p_value <= LEVEL else f"no difference at the {LEVEL:.0%} level"
    yield f"MMD² {result.mmd:.3g}, p-value {result.p_value:.4f}: {found}."
    if result.differences:
        yield "From A to B:"
    elif result.p_value <= LEVEL:
        yield "No named measure accounts for it: the signature kernel sees a difference in the shape of the paths."
    by_measure: dict[str, list[Difference]] = defaultdict(list)
    for difference in result.differences:
        by_measure[difference.measure].append(difference)
    for differences in by_measure.values():
        for each in differences[:_SHOWN]:
            yield f"  {each.cause:<16} p {each.p_value:.4f}  {each.sentence(names, arithmetic)}"
        if len(differences) > _SHOWN:
            yield f"{'':29}and {len(differences) - _SHOWN} more like these"
