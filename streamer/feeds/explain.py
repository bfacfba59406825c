"""How a sample of messages is understood, for a person to check."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from streamer.feeds.decoder import Decoder, recognise
from streamer.feeds.settings import MessageSettings

_SHOWN = {"tick": 3, "rejected": 3, "skipped": 2}
_WIDTH = 160


class Explanation(NamedTuple):
    lines: list[str]  # they hold text from the messages, so escape them as the medium needs
    understood: bool  # whether any message gave a tick


def explain(
    settings: MessageSettings,
    values: Sequence[bytes | None],
    keys: Sequence[bytes | None],
    topic: str,
    timestamps: Sequence[int | None],
) -> Explanation:
    """A count of the outcomes, the first few messages of each, and advice if no message gave a tick."""
    ticks, rejects, skipped = Decoder(settings).decode(values, keys, topic, timestamps, range(len(values)))
    outcomes = dict.fromkeys(range(len(values)), ("skipped", "not a trade or quote"))
    for origin, detail in rejects.select("origin", "detail").reverse().iter_rows():
        outcomes[origin] = ("rejected", detail)
    for tick in ticks.with_columns(pl.col(pl.Datetime).dt.to_string("%F %T%.f UTC")).reverse().iter_rows(named=True):
        origin = tick.pop("origin")
        outcomes[origin] = ("tick", ", ".join(f"{name} {value}" for name, value in tick.items() if value is not None))
    lines = [f"{len(values)} messages: {ticks.height} ticks, {rejects.height} rejected, {skipped} skipped"]
    for kind, most in _SHOWN.items():
        for origin in [origin for origin, outcome in outcomes.items() if outcome[0] == kind][:most]:
            message = (values[origin] or b"").strip()
            lines.append(f"  {message[:_WIDTH].decode(errors='replace')}{'…' * (len(message) > _WIDTH)}")
            lines.append(f"    {kind}: {outcomes[origin][1]}")
    if values and not ticks.height:
        lines.append(advise(values))
    return Explanation(lines, understood=bool(ticks.height))


def advise(values: Sequence[bytes | None]) -> str:
    """What to try when none of these messages gave a tick."""
    if preset := recognise(values):
        return f'These look like {preset} messages: set preset = "{preset}" under [messages].'
    if any(value and value[0] == 0 for value in values):
        return "These look like Avro: check schema_registry under [messages], and the names of the fields."
    return "No preset fits these messages. [messages.mapping] must give the paths of their time, symbol and price."
