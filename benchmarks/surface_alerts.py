"""Delay and false alarms on simulated option chains, at the default budget: `python -m benchmarks.surface_alerts`."""

import numpy as np

from detectors.regimes.settings import WARM_UP
from tests.detectors.models.surface.chains import bump_chain, listed_chain, watch

SEEDS, STEADY_SEEDS, SNAPSHOTS, BUDGET = range(1000, 1200), range(2000, 2020), 10_000, 5000
NOISES = {
    "independent": {},
    "half common to all strikes": {"shared": 0.5},
    "90% common to all strikes": {"shared": 0.9},
    "80% shared by strikes within about 0.15": {"shared": 0.8, "reach": 0.15},
    "half shared, Student's t with 4 degrees": {"shared": 0.5, "reach": 0.3, "tails": 4},
    "half shared, clustered volatility": {"shared": 0.5, "reach": 0.3, "clustered": True},
    "independent, 20 contracts": {"contracts": 20},
}


def delays(history: int) -> str:
    """A delay counts the snapshot that raises the alert, and a miss counts as 400."""
    found = []
    for seed in SEEDS:
        at = history + seed % 32
        changes = watch(*bump_chain(seed, at + 400, moved_at=at)[::2], BUDGET).changes
        found.append([change.row - at + 1 for change in changes if change.row >= at])
    median, slow = np.percentile([alerts[0] if alerts else 400 for alerts in found], [50, 90])
    missed, repeated = sum(not alerts for alerts in found), sum(len(alerts) > 1 for alerts in found)
    return f"| {history:,} | {median:g} | {slow:.0f} | {missed} | {repeated} |"


def false_alarms(name: str, chains) -> str:
    alerts = sum(len(watch(delta, iv, BUDGET).changes) for delta, iv in chains)
    return f"| {name} | {alerts} | {len(STEADY_SEEDS) * (SNAPSHOTS - WARM_UP) / BUDGET:.0f} |"


if __name__ == "__main__":
    print(f"| Snapshots before | Median delay | 90th percentile | Missed, of {len(SEEDS)} | Alerted again |")
    for history in (300, 1000):
        print(delays(history), flush=True)
    print("| Noise | False alarms | Budget |")
    for name, noise in NOISES.items():
        print(false_alarms(name, (bump_chain(seed, SNAPSHOTS, **noise)[::2] for seed in STEADY_SEEDS)), flush=True)
    print(false_alarms("fixed strikes on a moving spot", (listed_chain(seed, SNAPSHOTS) for seed in STEADY_SEEDS)))
