"""Scoring, calibration, causes and the library of regimes."""
