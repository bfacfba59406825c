"""The service: ticks in, records out."""
