import json

from streamer.feeds.decoder import Decoder
from streamer.feeds.settings import MessageSettings


def decode(messages, keys=None, timestamps=None, **settings):
    """Messages that are not bytes are written as JSON. Offsets start at 100."""
    values = [each if each is None or isinstance(each, bytes) else json.dumps(each).encode() for each in messages]
    nothing, offsets = [None] * len(values), range(100, 100 + len(values))
    return Decoder(MessageSettings(**settings)).decode(values, keys or nothing, "ticks", timestamps or nothing, offsets)


def filled(ticks, *without):
    """Rows as dictionaries, without their nulls."""
    rows = ticks.drop(*without).to_dicts()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]
