"""How far blocks understate the uncertainty of a mean, when memory reaches from one block into the next."""

import numpy as np

from detectors.arrays import Floats

_CELLS = 16  # to a block: the resolution at which memory is measured
_SHARES = np.append(0, np.geomspace(0.01, 0.98, 12))  # of the variance that persists
_MEMORIES = np.geomspace(1, 16 * _CELLS, 13)  # in cells
# Endless memory could excuse any difference, even that between 2005 and 2008. So it may give a mean the variance that
# one independent bar in so many would give it, which covers daily equity volatility, or else twice the blocks' own.
_LONGEST, _ALWAYS = 30.0, 2.0


def understatements(blocks: Floats, split: int, odds_on_none: float, draws: int) -> Floats:
    """Likely ratios of a mean's true variance to the one that its blocks suggest, for two series as (blocks, bars).

    The first `split` blocks are one series. Each is taken for noise plus a first-order autoregression, the same in
    both. A short series cannot rule out a long memory, so the ratios are drawn from Whittle's posterior, with a seed.
    `odds_on_none` are the prior odds that there is no memory at all.
    """
    samples = np.split(blocks, [split])
    cells = min(_CELLS, blocks.shape[1])
    edges = np.arange(cells) * blocks.shape[1] // cells
    widths = np.diff(edges, append=blocks.shape[1])
    share, decay = (grid.reshape(-1, 1) for grid in np.meshgrid(_SHARES, np.exp(-_CELLS / cells / _MEMORIES)))
    misfit = -np.log(np.where(share > 0, share, odds_on_none * _SHARES.sum())).ravel()  # a large share is likelier
    for sample in samples:
        series = (np.add.reduceat(sample, edges, axis=1) / widths).ravel()
        power = np.abs(np.fft.rfft(series)[1:]) ** 2 + 1e-12
        cosines = np.cos(2 * np.pi * np.fft.rfftfreq(len(series))[1:])
        spectrum = 1 - share + share * (1 - decay**2) / (1 - 2 * decay * cosines + decay**2)
        misfit += np.log(spectrum).sum(axis=1) + len(power) * np.log((power / spectrum).mean(axis=1))

    def variance_of_mean(count: int) -> Floats:
        lags = np.arange(1, count)
        return np.asarray((1 + 2 * (share * decay**lags) @ (1 - lags / count)) / count)

    fewer = min(split, len(blocks) - split)
    true = variance_of_mean(fewer * cells)
    factors = true * (fewer - 1) / (variance_of_mean(cells) - true)
    weights = np.exp(misfit.min() - misfit)
    drawn: Floats = np.random.default_rng(1).choice(factors, draws, p=weights / weights.sum())
    return drawn.clip(max=_limit(samples))


def _limit(samples: list[Floats]) -> float:
    by_blocks = sum(sample.mean(axis=1).var(ddof=1) / len(sample) for sample in samples)
    by_bars = sum(sample.var(axis=1).mean() / sample.size for sample in samples)
    return float(max(_LONGEST * by_bars / (by_blocks + 1e-18), _ALWAYS))
