"""Option chains: the smile, a lifted model of how shocks to it persist, and tests for a change in either."""
