"""Ticks in, records out: deterministic, with no clock, file or socket."""
