"""The similarity forecaster: the next block of a series from the likeness of its past blocks."""
