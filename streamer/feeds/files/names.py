"""What the columns of common exports are called. Within a meaning, an earlier name is preferred to a later one."""

import re

_NAMES = {
    "time": """timestamp datetime time ts timeutc timestamputc datetimeutc utctime gmttime eventtime tsevent tradetime
        transacttime exchangetime siptimestamp quotetime quotedatetime closetime opentime localtime timestampms timems
        timestampus timestampns unixtime unixtimestamp unix epoch dt""",
    "date": "date tradedate quotedate datadate pricedate observationdate asofdate businessdate dateutc datum day",
    "symbol": """optionsymbol contractsymbol optionroot symbol ticker sym instrument instrumentname instid pair
        currencypair productid ric security asset stock contract instrumentid code coin isin permno name""",
    "adjusted": "adjclose adjustedclose closeadj closeadjusted adjusted",
    "price": "price close last closeprice closingprice lastprice tradeprice closelast pxlast schluss schlusskurs",
    "mid": "mid midprice markprice settle settlement settlementprice",
    "size": "size quantity qty volume vol shares amount tradesize lastsize sz volumen",
    "bid": "bid bidprice bidpx bestbid bestbidprice bidclose pxbid",
    "ask": "ask askprice askpx bestask bestaskprice askclose pxask offer",
    "bid_size": "bidsize bidqty bidsz bidvolume bidamount bidquantity bestbidsize bestbidqty",
    "ask_size": "asksize askqty asksz askvolume askamount askquantity bestasksize bestaskqty offersize",
    "range": "open high low openprice highprice lowprice eröffnung hoch tief",
    "underlying": "underlying underlyingsymbol underlyingticker root",
    "underlying_price": "underlyingprice underlyinglast spot spotprice",
    "expiry": "expiry expiration expirationdate expirydate expiredate exdate maturity",
    "strike": "strike strikeprice",
    "is_call": "iscall optiontype callput putcall cpflag right cp type",
    "delta": "delta",
    "iv": "iv impliedvol impliedvolatility implvolatility markiv",
    "counter": "index unnamed0 row rowid id indexlevel0",
}
_MEANINGS = {name: (meaning, rank) for meaning, names in _NAMES.items() for rank, name in enumerate(names.split())}
_INITIALS = {"t": "time", "o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}

UNNAMED = "column {}"
TICKERS_TOO = ("TS", "DT", "SYM", "RIC", "MID", "ID")  # in a wide table these are shares or funds

_FIELD = r"(?P<field>adj[ ._]?close|adjusted|close|last|price|bid|ask|volume)"
_RANGE = r"(?P<field>open|high|low|dividends|stock splits|capital gains)"
_COMPOUNDS = [
    re.compile(form.format(field), re.IGNORECASE)
    for field in (_FIELD, _RANGE)
    for form in ("(?P<symbol>.{{1,60}}?)[ ._:-]{}", "{}[ ._:-](?P<symbol>.{{1,60}})")
]


def plain(name: str) -> str:
    """
    >>> plain("<Adj. Close (USD)>")
    'adjclose'
    """
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.lower())


def is_known(name: str) -> bool:
    return plain(name) in _MEANINGS


def by_meaning(names: list[str]) -> dict[str, list[int]]:
    """For each meaning, the positions of the columns that have it, the preferred one first."""
    keys = [plain(name) or "index" for name in names]
    if {"o", "h", "l", "c"} <= set(keys):  # alone, each of these is somebody's ticker
        keys = [_INITIALS.get(key, key) for key in keys]
    found: dict[str, list[int]] = {}
    for (meaning, _), position in sorted((_MEANINGS[key], at) for at, key in enumerate(keys) if key in _MEANINGS):
        found.setdefault(meaning, []).append(position)
    return found


def split_compound(name: str) -> tuple[str, str] | None:
    """
    The symbol and the meaning of a column that is named for both.

    >>> split_compound("IBM.Close"), split_compound("Adj Close BRK-B")
    (('IBM', 'price'), ('BRK-B', 'adjusted'))
    """
    name = re.sub(r"^\('(.*)', '(.*)'\)$", r"\1 \2", name[:200])  # how pandas names two levels in Parquet
    found = next(filter(None, (pattern.fullmatch(name) for pattern in _COMPOUNDS)), None)
    return found and (found["symbol"].strip(), _MEANINGS.get(plain(found["field"]), ("range",))[0])
