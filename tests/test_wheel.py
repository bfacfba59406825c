"""The wheel, installed with only its own dependencies, away from the checkout, in a folder that cannot be written."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.streamer.commands.test_replay import prices

ROOT = Path(__file__).parent.parent
# Root writes anywhere unless it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    venv.create(home := folder / "environment")
    install = ["install", "--no-compile", "--constraint", ROOT / "constraints.txt", *folder.glob("*.whl")]
    subprocess.run([*pip, "--python", home / "bin" / "python", *install], check=True)
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    yield home
    subprocess.run(["chmod", "-R", "u+w", home], check=True)
    shutil.rmtree(home)


def run(installed, home, program, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "REGIMED_HTTP__LISTEN": "127.0.0.1:0"}
    command = [*AS_A_USER, installed / "bin" / program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=home, env=environment)
    assert done.returncode == 0, done.stderr
    return done


def test_the_demo_and_a_replay_work_and_keep_their_compiled_code_at_home(installed, tmp_path):
    demo = run(installed, tmp_path, "regimed", "demo", "--seconds", "0")
    assert "volatility of ALPHA rose" in demo.stdout
    assert not demo.stderr

    (tmp_path / "IBM.csv").write_text("\n".join(map(str, ["close", *prices()])))
    assert "volatility of IBM rose" in run(installed, tmp_path, "regimed", "replay", "IBM.csv", "--out", "out").stdout
    assert "IBM" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert list(tmp_path.rglob("*.nbc"))
    assert not list(installed.rglob("*.nbc"))


def test_the_library_works_where_nothing_can_be_written(installed):
    program = "import detectors as d; [getattr(d, name) for name in d.__all__]; print(d.signature([[0], [2]], 1))"
    done = run(installed, installed, "python", "-c", program)
    assert done.stdout == "[2.]\n"
    assert done.stderr.count("UserWarning: compiled code cannot be kept") == 1
