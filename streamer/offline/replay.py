"""A replay: files through the engine, to the terminal and to a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from streamer.config import Config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.files.reader import Reading, read_files
from streamer.feeds.settings import FileOptions
from streamer.offline.folder import open_folder
from streamer.offline.printing import print_alerts, print_note
from streamer.offline.tally import Tally
from streamer.records import Output
from streamer.references import load_references
from streamer.terminal import plain


class _OutlastingConsole(Console):
    """Goes quiet when its reader leaves, as `head` does, so that the folder is still written."""

    def on_broken_pipe(self) -> None:
        with suppress(SystemExit):
            super().on_broken_pipe()


def replay_files(paths: list[Path], options: FileOptions, config: Config, basket: bool, out: Path | None) -> None:
    console, tally = _OutlastingConsole() if out else Console(), Tally()
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(out, paths)) if out else None
        progress = stack.enter_context(_progress_bar(console))

        task = progress.add_task("Reading", total=1)
        reading = read_files(paths, options, config.messages, lambda done: progress.update(task, completed=done))
        config = config.as_one_basket(reading.summary.symbols) if basket else config
        engine = Engine(config, **load_references(config))

        progress.reset(task, total=reading.summary.ticks, description="Scoring (a first run compiles)")
        for ticks, output in _outputs(reading, engine, config):
            tally.take(output)
            print_alerts(console, output.alerts)
            if folder:
                folder.take(output)
            progress.update(task, advance=ticks, description="Scoring")
        if folder:
            progress.update(task, description="Writing")
            others = f" and {len(paths) - 1} more" * (len(paths) > 1)
            folder.finish(plain(paths[0].name) + others, tally.totals())

    for line in (*reading.summary.lines(), *tally.lines(engine.outside_hours)):
        print_note(console, line, style="")
    if out:
        print_note(console, f"Wrote {out / 'report.html'}, with the records beside it.", style="bold")


def _progress_bar(console: Console) -> Progress:
    """Below the alerts, or on standard error if they go to a file."""
    console = console if console.is_terminal else Console(stderr=True)
    return Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def _outputs(reading: Reading, engine: Engine, config: Config) -> Iterator[tuple[int, Output]]:
    for ticks in reading:
        yield len(ticks), engine.process(route(ticks, config))
    yield 0, engine.finish()
