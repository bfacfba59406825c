"""What the service's settings and records must know of the forecaster, without importing numba."""

MODELS = ("ewma", "similarity", "signature")  # the first is the baseline
MOST_HORIZON = 250
