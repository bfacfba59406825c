"""How far blocks understate the uncertainty of a mean, when memory reaches from one block into the next."""

import numpy as np

from detectors.compiled import Floats

_CELLS = 16  # to a block: the resolution at which memory is measured
_SHARES = np.append(0, np.geomspace(0.01, 0.98, 12))  # of the variance that persists
_MEMORIES = np.geomspace(1, 16 * _CELLS, 13)  # in cells
_ODDS_ON_NONE = 2 * (len(_SHARES) - 1)  # two to one against all the other shares together
_MOST = 3.5  # memory as long as the sample could excuse any difference, even that between 2005 and 2008


def understatement(blocks: Floats, split: int) -> float:
    """The true variance of a mean over the one that its blocks suggest, for two series cut into (blocks, bars).

    The first `split` blocks are one series. Each is taken for noise plus a first-order autoregression, the same
    in both, and fitted by Whittle's likelihood.
    """
    cells = min(_CELLS, blocks.shape[1])
    edges = np.arange(cells) * blocks.shape[1] // cells
    widths = np.diff(edges, append=blocks.shape[1])
    share, decay = (grid.reshape(-1, 1) for grid in np.meshgrid(_SHARES, np.exp(-_CELLS / cells / _MEMORIES)))
    misfit = -np.log(_ODDS_ON_NONE) * (share.ravel() == 0)
    for sample in np.split(blocks, [split]):
        series = (np.add.reduceat(sample, edges, axis=1) / widths).ravel()
        power = np.abs(np.fft.rfft(series)[1:]) ** 2 + 1e-12
        cosines = np.cos(2 * np.pi * np.fft.rfftfreq(len(series))[1:])
        spectrum = 1 - share + share * (1 - decay**2) / (1 - 2 * decay * cosines + decay**2)
        misfit += np.log(spectrum).sum(axis=1) + len(power) * np.log((power / spectrum).mean(axis=1))

    def variance_of_mean(count: int) -> Floats:
        lags = np.arange(1, count)
        return (1 + 2 * (share * decay**lags) @ (1 - lags / count)) / count

    fewer = min(split, len(blocks) - split)
    true = variance_of_mean(fewer * cells)
    factors = true * (fewer - 1) / (variance_of_mean(cells) - true)
    return min(float(np.average(factors, weights=np.exp(misfit.min() - misfit))), _MOST)
