import subprocess
import sys
from pathlib import Path

SCRIPT = """
from tests.streamer.engine.markets import Desk, steady
from tests.streamer.engine.test_chains import listed

desk, options = Desk(), listed(2)
for ticks in steady(5)[:1], steady(5)[1:], options[:10], options[10:]:
    desk.send(ticks)
    print(desk.engine.is_compiled)
"""


def test_an_engine_is_compiled_only_once_each_model_in_use_has_run():
    """In a process of its own, where none has."""
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, cwd=Path(__file__).parents[3])
    assert printed.split() == ["False", "True", "False", "True"]
