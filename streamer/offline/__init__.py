"""The engine without a broker: `demo`, `replay` and `compare`."""
