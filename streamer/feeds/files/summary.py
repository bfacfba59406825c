"""What became of the rows of the files that were read."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from streamer.feeds.decoded import Decoded


@dataclass
class Summary:
    rows: int = 0
    used: int = 0  # rows that gave a tick; in a wide table they give several
    ticks: int = 0
    skipped: int = 0
    symbols: set[str] = field(default_factory=set)  # without options, which belong to their underlying's chains
    underlyings: set[str] = field(default_factory=set)
    faults: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # the first of each fault
    notes: dict[str, list[str]] = field(default_factory=dict)  # what was decided, and for which files

    def add(self, decoded: Decoded, rows: int, file: str) -> None:
        ticks, rejects, skipped = decoded
        self.rows += rows
        self.ticks += ticks.height
        self.skipped += skipped
        self.used += rows - skipped
        if rejects.height:
            self.used -= rejects.join(ticks, on="origin", how="anti")["origin"].n_unique()
        if "underlying" in ticks.columns:
            self.underlyings.update(ticks["underlying"].drop_nulls().unique())
            ticks = ticks.filter(pl.col("underlying").is_null())
        self.symbols.update(ticks["symbol"].unique())
        fault = pl.col("detail").str.extract(r"^(unreadable \w+|no \w+|more cells .*)").fill_null("malformed")
        groups = rejects.sort("origin").group_by(fault.alias("fault"), maintain_order=True)
        for kind, count, origin, detail in groups.agg(pl.len(), pl.first("origin", "detail")).iter_rows():
            self.faults[kind] += count
            shown = detail.removeprefix(kind).removeprefix(": ")
            self.examples.setdefault(kind, f"{file}, row {origin}" + f": {shown!r}" * bool(shown))

    def lines(self) -> list[str]:
        """For a person to read. They hold text from the files, so escape them as the medium needs."""
        streams = [(len(self.symbols), "symbol"), (len(self.underlyings), "option underlying")]
        of = " and ".join(counted(count, noun) for count, noun in streams if count)
        lines = [
            f"Used {self.used:,} of {counted(self.rows, 'row')}: {counted(self.ticks, 'tick')}"
            + f" of {of}" * bool(of)
            + "."
        ]
        if self.skipped:
            lines.append(f"Skipped {self.skipped:,}: empty, or not a trade or quote.")
        lines += [
            f"Rejected {count:,}: {kind} (first in {self.examples[kind]})." for kind, count in self.faults.most_common()
        ]
        for note, files in self.notes.items():
            lines.append(f"{files[0]}{f' and {len(files) - 1} more' * (len(files) > 1)}: {note}.")
        return lines


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
