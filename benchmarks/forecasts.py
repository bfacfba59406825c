"""The similarity forecaster's search against segen's published time, and the layout search against TINTOlib."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from arch.data import nasdaq, sp500
from TINTOlib.igtd import IGTD

from benchmarks.harness import Row, best_time
from detectors.models.image.layout import Arranger, Error
from detectors.models.similarity.validation import search_similarity

SEGEN_SECONDS = 163.96  # from its vignette, for the same job on two other series of 500 closes, on its author's machine


def rows() -> Iterator[Row]:
    closes = np.column_stack([index.load()["Adj Close"][-500:] for index in (sp500, nasdaq)])
    seconds = best_time(lambda: search_similarity(closes, samples=12, windows=5))
    job = "Similarity search, 120 fits (12 settings, 2 series, 5 windows)"
    yield Row(job, seconds, "segen (published time)", SEGEN_SECONDS, mark=50)
    for error in ("squared", "absolute"):
        yield compare_layouts(factor_table(seed=0), error)


def factor_table(seed: int) -> np.ndarray:
    """500 rows of 100 features that share six factors."""
    random = np.random.default_rng(seed)
    return random.normal(size=(500, 6)) @ random.normal(size=(6, 100)) + random.normal(size=(500, 100))


def compare_layouts(table: np.ndarray, error: Error) -> Row:
    """Both go from the table to a layout. Ours must end with an error no higher, by the same measure."""
    arranger, frame = Arranger(100, error=error), pd.DataFrame(table)
    peer = IGTD(problem="unsupervised", scale=[10, 10], error="abs" if error == "absolute" else error)
    peer_seconds = best_time(lambda: peer._fitAlg(frame, None))  # its search alone: `fit` adds the scaling
    ours = arranger.fit(table).error
    theirs = arranger.measure(arranger.rank_table(table), peer.index[peer.min_id]).error
    if ours > theirs:
        raise AssertionError(f"our layout's error is {ours:.0f}, and TINTOlib's only {theirs:.0f}")
    job = f"Layout of 100 features, {error} error ({ours / theirs:.1%} of the peer's)"
    return Row(job, best_time(lambda: Arranger(100, error=error).fit(table)), "TINTOlib", peer_seconds, mark=20)
