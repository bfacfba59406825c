"""Snapshots of many option chains in; coefficients, forecasts, one score and the changes out."""

from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Floats, Integers, Records
from detectors.models.lines import LINE
from detectors.models.surface import lifecycle, stability
from detectors.models.surface.changes import SurfaceChange, coefficient_change, smile_change
from detectors.models.surface.smile import CENTRES, MOST_EXPIRIES, PATCHES, SMILE, Quotes, shape, summarise
from detectors.regimes.changes import Change
from detectors.regimes.lifecycle import PHASES, WARMING
from detectors.regimes.scorer import Scorer, ScorerState
from detectors.regimes.settings import DetectorSettings

_PHASES = pl.Series(PHASES)
# The path's test is promised half the budget and told of less. A smile's three series share their bursts and fat tails,
# and quote noise makes each move reverse the last, so it alarms more often here than on prices.
_PATH_SHARE = 1 / 16


class State(NamedTuple):
    """Of fixed size for each slot, which is every array's leading axis. All zeros is a new chain."""

    smiles: Records
    chains: lifecycle.Chains
    path: ScorerState


class Reading(NamedTuple):
    scores: pl.DataFrame  # a row for each snapshot: the regime detector's columns, and `level`
    patches: pl.DataFrame  # PATCHES rows for each snapshot
    changes: list[SurfaceChange]


class SurfaceModel:
    """Holds settings and working space, but no chain's state. Use one from one thread at a time."""

    def __init__(self, half_life: float = 500, ema_span: int = 8) -> None:
        self._scorer = Scorer(3, DetectorSettings(ema_span=ema_span))
        spaces = (np.zeros(1, dtype) for dtype in (stability.STEP, stability.WINDOW, stability.FINDING))
        self._work = lifecycle.Work(0.5 ** (1 / half_life), 2 / (ema_span + 1), *spaces)

    def blank(self, slots: int) -> State:
        chains = lifecycle.Chains(
            np.zeros(slots, lifecycle.HEAD),
            np.zeros((slots, PATCHES), LINE),
            np.zeros((slots, PATCHES), LINE),
            np.zeros(slots, stability.HABITS),
            np.zeros((slots, stability.WINDOWS), stability.WINDOW),
        )
        return State(np.zeros((slots, MOST_EXPIRIES), SMILE), chains, self._scorer.blank(slots))

    def advance(self, state: State, slots: Integers, quotes: Quotes, stamps: Integers, budgets: Floats) -> Reading:
        """Any mix of chains, each one's snapshots in order. `stamps` are times, `budgets` snapshots per false alarm."""
        patches = summarise(state.smiles, slots, stamps, quotes)
        # A closed market repeats its last quotes, which says nothing about how a smile moves.
        frozen = patches["moves"].any(axis=1) & (np.abs(patches["move"]).max(axis=1) < 1e-12)
        moves = shape(_mean(patches["move"], patches["moves"] * ~frozen[:, None]))
        path, path_changes = self._scorer.advance(state.path, slots, moves, stamps, budgets / _PATH_SHARE)

        verdicts, fits = np.zeros(len(slots), lifecycle.VERDICT), np.empty(patches.shape, lifecycle.FIT)
        verdicts["stamp"], verdicts["frozen"], verdicts["threshold"] = stamps, frozen, np.log(budgets)
        verdicts["score"], verdicts["score_ema"] = path["score"].to_numpy() + np.log(2 * _PATH_SHARE), np.nan
        for change in path_changes:
            verdicts["alarm"][change.row], verdicts["onset"][change.row] = _alarm(change), change.onset
        lifecycle.advance(state.chains, self._work, slots, patches, verdicts, fits)

        by_row = {change.row: change for change in path_changes}
        changes = [
            smile_change(by_row[row], verdicts[row])
            if verdicts["alarm"][row] != lifecycle.COEFFICIENT_CHANGE
            else coefficient_change(row, verdicts[row])
            for row in np.flatnonzero(verdicts["alarm"]).tolist()
        ]
        shapes = shape(_mean(patches["centre"], patches["centres"]))
        return Reading(_scores(path, verdicts, shapes[:, 0]), _patches(patches, fits, shapes), changes)


def _alarm(change: Change) -> int:
    is_shock = change.cause == "volatility" and change.after > 3 * change.before
    return lifecycle.SMILE_SHOCK if is_shock else lifecycle.SMILE_CHANGE


def _mean(total: Floats, count: Floats) -> Floats:
    return total / np.where(count > 0, count, np.nan)


def _scores(path: pl.DataFrame, verdicts: Records, level: Floats) -> pl.DataFrame:
    numbers = {name: verdicts[name] for name in ("score", "score_ema", "threshold")} | {"level": level}
    return path.with_columns(
        *pl.DataFrame(numbers, nan_to_null=True),
        state=_PHASES.gather(verdicts["phase"]),
        alert=verdicts["alarm"] != lifecycle.QUIET,
        regime=pl.Series(verdicts["regime"]).scatter(np.flatnonzero(verdicts["phase"] == WARMING), None),
    )


def _patches(patches: Records, fits: Records, shapes: Floats) -> pl.DataFrame:
    columns = {
        "delta": np.tile(CENTRES, len(patches)),
        "contracts": patches["contracts"].ravel().astype(np.int64),
        "iv": _mean(patches["iv"], patches["contracts"]).ravel(),
        **{name: fits[name].ravel() for name in lifecycle.FIT.names or ()},
        **dict(zip(("level", "skew", "curvature"), shapes.T.repeat(PATCHES, axis=1), strict=True)),
    }
    return pl.DataFrame(columns, nan_to_null=True)
