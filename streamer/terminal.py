"""Printing users' text, which must never act on the terminal."""


def plain(text: str) -> str:
    r"""
    >>> print(plain("\x1b[2J[bold]é\n"))
    \x1b[2J[bold]é\n
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
