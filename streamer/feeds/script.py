"""What happens in the simulated market, and when. The script starts again every `CYCLE` bars."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers

CYCLE = 3000
NAMES = ("ALPHA", "BRAVO", "CHARLIE", "DELTA", "ECHO", "FOXTROT")  # the last two never change
BASKET, MEMBERS = "metals", ("GOLD", "SILVER", "COPPER")
CHAIN = "INDEX"


class Scripted(NamedTuple):
    """A change that the simulator makes, to hold against the alerts."""

    bar: int  # the first bar of the new regime, from 0
    time: datetime  # the end of that bar
    stream: str  # a symbol, the basket, or the chain's underlying
    cause: str
    story: str


class Episode(NamedTuple):
    """From bar `start` until bar `end`, the `setting` of `symbol` is `value`."""

    start: int
    end: int
    symbol: str
    setting: str
    value: float
    cause: str
    story: str
    ending: str

    @property
    def stream(self) -> str:
        return BASKET if self.symbol in MEMBERS else self.symbol


EPISODES = (
    Episode(400, 1100, "ALPHA", "volatility", 3.0, "volatility", "volatility triples", "calm returns"),
    Episode(550, 1250, "SILVER", "tie", 0.0, "correlation", "SILVER parts from the others", "SILVER rejoins them"),
    Episode(700, 1400, "BRAVO", "drift", 0.7, "drift", "a rally begins", "the rally ends"),
    Episode(850, 1850, CHAIN, "bump", 0.3, "surface", "persistence moves from delta 0.5 to 0.3", "it moves back"),
    Episode(950, 1950, "CHARLIE", "echo", -0.7, "autocorrelation", "moves begin to reverse", "they stop reversing"),
    Episode(1550, 2250, "DELTA", "spread", 4.0, "liquidity", "the spread quadruples", "the spread narrows again"),
    Episode(1750, 2450, "COPPER", "lag", 1.0, "lead-lag", "COPPER falls a bar behind GOLD", "COPPER catches up"),
    Episode(2050, 2750, "BRAVO", "drift", -0.7, "drift", "a sell-off begins", "the sell-off ends"),
)

# drift: in calm deviations a bar. echo: the weight of the last bar's shock. tie: the correlation with the first member.
_CALM = {"volatility": 1.0, "drift": 0.0, "echo": 0.0, "spread": 1.0, "tie": 0.0, "lag": 0.0, "bump": 0.5}
_TIE = 0.8


def setting(symbol: str, name: str, bars: Integers) -> Floats:
    """The value of one of a symbol's settings on each of these bars."""
    values = np.full(len(bars), _TIE if name == "tie" and symbol in MEMBERS[1:] else _CALM[name])
    for episode in EPISODES:
        if (episode.symbol, episode.setting) == (symbol, name):
            values[(episode.start <= bars % CYCLE) & (bars % CYCLE < episode.end)] = episode.value
    return values
