"""The manual's examples run, its settings load, and its links lead somewhere."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from deploy.broker import free_port
from streamer.cli import app
from streamer.config import load_config
from tests.desk import PATIENCE, Daemon, until

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GETTING_STARTED = ROOT / "docs" / "getting-started.md"


def blocks(text, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def pages_with(language):
    found = {page.name: [code for _, code in blocks(page.read_text(encoding="utf-8"), language)] for page in PAGES}
    return [pytest.param(codes, id=name) for name, codes in found.items() if codes and name != GETTING_STARTED.name]


@pytest.mark.parametrize("examples", pages_with("python"))
def test_python_examples_run_in_order(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples:
        exec(example, names)


@pytest.mark.parametrize("examples", pages_with("toml"))
def test_settings_load(examples, tmp_path):
    for example in examples:
        (tmp_path / "example.toml").write_text(example)
        assert load_config(tmp_path / "example.toml") != load_config()


@pytest.mark.parametrize("examples", pages_with("sh"))
def test_commands_and_their_flags_exist(examples):
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {*re.findall(r"\bmake (\w+)", "".join(examples))} <= {*targets}
    for line in re.findall(r"^(?:\w+=\S+ )*regimed (.*)", "".join(examples), re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        assert get_command(app).commands[name].make_context(name, arguments).args == []


def test_getting_started_works_from_top_to_bottom(desk, tmp_path, monkeypatch):
    """With the test's broker and free ports in place of the page's."""
    text = GETTING_STARTED.read_text(encoding="utf-8").replace("127.0.0.1:9092", desk.broker.address)
    monkeypatch.setenv("REGIMED_HTTP__LISTEN", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    desk.create("trades")  # `make broker` does that on first use
    printed = None
    for language, code in blocks(text.replace(":9465", f":{free_port()}")):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            Path(code.split()[1]).write_text(code)
        elif language == "text":
            assert printed == code
        elif language == "sh" and "leave it running" in code:
            command = ["sh", "-c", f"cd {shlex.quote(str(tmp_path))} && exec env {code}"]
            desk.daemons.append(daemon := Daemon(command, tmp_path / f"{len(desk.daemons)}.log", {}))
            daemon.ready()
        elif language == "sh":
            printed = subprocess.check_output(code, shell=True, text=True, timeout=PATIENCE)
    first, second = desk.daemons
    until(lambda: sorted(first.partitions + second.partitions) == [0, 1, 2] and first.partitions)
    first.stop(signal.SIGTERM)
    until(lambda: second.partitions == [0, 1, 2])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
