import polars as pl
import pytest

from streamer.config import load_config
from streamer.engine.routing import route

TICKS = pl.DataFrame({"symbol": ["A", "X", "A 100C", "B"], "underlying": [None, None, "A", None], "extra": range(4)})
ROUTED = [
    (0, "A", False),
    (0, "one", True),
    (0, "two", True),
    (1, "X", False),
    (2, "A", True),
    (3, "B", False),
    (3, "one", True),
]


@pytest.mark.parametrize("baskets", [{}, {"one": ["A", "B"], "two": ["C", "A"]}])
@pytest.mark.parametrize("each_symbol", [True, False])
def test_a_tick_goes_to_its_symbol_and_its_baskets_and_an_option_to_its_underlying(baskets, each_symbol):
    config = load_config(baskets=baskets, streams={"each_symbol": each_symbol})
    expected = [row for row in ROUTED if (each_symbol or row[2]) and (baskets or row[1] not in ("one", "two"))]
    assert route(TICKS, config).select("extra", "stream", "joint").rows() == expected
    assert route(TICKS.clear(), config).is_empty()
