"""The size and power of `regimed compare` at the 5% level. Run: python -m benchmarks.two_sample [trials]"""

import sys
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from detectors.regimes.hindsight.two_sample import Comparison, compare_returns

Law = Callable[[Generator, int], np.ndarray]
BURN_IN = 1000


def normal(rng: Generator, bars: int) -> np.ndarray:
    return rng.standard_normal(bars)


def student(freedom: float) -> Law:
    return lambda rng, bars: rng.standard_t(freedom, bars) * (1 - 2 / freedom) ** 0.5


def autoregressive(phi: float) -> Law:
    return lambda rng, bars: lfilter([(1 - phi**2) ** 0.5], [1, -phi], normal(rng, bars + BURN_IN))[BURN_IN:]


def garch(alpha: float, beta: float) -> Law:
    def draw(rng: Generator, bars: int) -> np.ndarray:
        returns, variance = [], 1.0
        for shock in normal(rng, bars + BURN_IN).tolist():
            returns.append(shock * variance**0.5)
            variance = 1 - alpha - beta + alpha * returns[-1] ** 2 + beta * variance
        return np.array(returns[BURN_IN:])

    return draw


def basket(assets: int, correlation: float, common: Law = normal) -> Law:
    def draw(rng: Generator, bars: int) -> np.ndarray:
        own = rng.standard_normal((bars, assets))
        return correlation**0.5 * common(rng, bars)[:, None] + (1 - correlation) ** 0.5 * own

    return draw


def follower(rng: Generator, bars: int) -> np.ndarray:
    leader = normal(rng, bars + 1)
    return np.column_stack([leader[1:], 0.3 * leader[:-1] + 0.91**0.5 * normal(rng, bars)])


SIZES = (250, 250), (2000, 2000), (300, 3000)
STEADY = {
    "normal": normal,
    "Student's t, 3 degrees": student(3),
    "AR(1), φ = 0.6": autoregressive(0.6),
    "GARCH(0.08, 0.85)": garch(0.08, 0.85),
    "GARCH(0.08, 0.91)": garch(0.08, 0.91),
    "five assets with a GARCH factor": basket(5, 0.5, garch(0.08, 0.85)),
}
DIFFERENT = {
    "volatility 1 against 1.2": (normal, lambda rng, bars: 1.2 * normal(rng, bars), "volatility"),
    "GARCH(0.08, 0.85), 1 against 1.5": (garch(0.08, 0.85), lambda *draw: 1.5 * garch(0.08, 0.85)(*draw), "volatility"),
    "drift 0 against 0.25σ": (normal, lambda rng, bars: 0.25 + normal(rng, bars), "drift"),
    "correlation 0.5 against 0.7": (basket(2, 0.5), basket(2, 0.7), "correlation"),
    "autocorrelation 0 against 0.25": (normal, autoregressive(0.25), "autocorrelation"),
    "lead-lag 0 against 0.3": (basket(2, 0), follower, "lead-lag"),
    "normal against Student's t, 4 degrees": (normal, student(4), "shape"),
}


def main(trials: int = 400) -> None:
    rng = np.random.default_rng(2)

    def results(first: Law, second: Law, bars: tuple[int, int], count: int) -> list[Comparison]:
        return [compare_returns(first(rng, bars[0]), second(rng, bars[1])) for _ in range(count)]

    def rejected(found: list[Comparison]) -> str:
        return f"{np.mean([each.p_value <= 0.05 for each in found]):.1%}"

    print("| One market |", " | ".join(f"{a:,} and {b:,} bars" for a, b in SIZES), "|\n|---|---|---|---|")
    for name, law in STEADY.items():
        print(f"| {name} |", " | ".join(rejected(results(law, law, bars, trials)) for bars in SIZES), "|", flush=True)
    print("\n| Two markets, 1,000 bars each | Told apart | Right cause first |\n|---|---|---|")
    for name, (first, second, cause) in DIFFERENT.items():
        found = results(first, second, (1000, 1000), trials // 4)
        right = np.mean([bool(each.differences) and each.differences[0].cause == cause for each in found])
        print(f"| {name} | {rejected(found)} | {right:.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
