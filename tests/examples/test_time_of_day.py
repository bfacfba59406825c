import runpy
from pathlib import Path


def test_signatures_tell_the_time_of_day():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "time_of_day.py"))
    assert example["accuracy"]() > 0.8
