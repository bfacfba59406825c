"""Errors that are the user's to mend. The command line prints them as one line, without a traceback."""


class RefusedError(Exception):
    """A setting, file or stored state that cannot be used. The message names the cause and the way out."""
