"""Regime detection, signatures and online models: numbers in, numbers out.

Names are imported on first use, so that a program pays only for what it takes.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "regimes.hindsight.clustering": ["cluster_regimes"],
    "regimes.detector": ["RegimeDetector"],
    "regimes.self_comparison_settings": ["SelfComparison"],
    "regimes.hindsight.two_sample": ["compare_markets", "compare_returns"],
    "signatures.kernel": ["signature_kernel"],
    "signatures.mmd": ["scoring_rule", "signature_mmd"],
    "signatures.rolling": ["RollingSignature", "rolling_signature"],
    "signatures.truncated": ["signature"],
    "models.bootstrap": ["draw_probabilities", "sequential_bootstrap"],
    "models.label_stream": ["LabelStream"],
    "models.lift": ["Lift"],
    "models.lifted_regression": ["LiftedRegression"],
    "models.weights": ["concurrency", "indicator_matrix", "return_weights", "time_decay", "uniqueness"],
    "models.similarity.forecaster": ["SimilarityForecaster"],
    "models.similarity.metrics": ["error_metrics"],
    "models.similarity.settings": ["SimilaritySettings"],
    "models.similarity.validation": ["search_similarity", "validate_similarity"],
    "models.volatility.series": ["VolatilityForecaster", "score_forecasts", "stream_features"],
    "models.image.drawing": ["draw_image"],
    "models.image.layout": ["Arranger"],
    "models.image.regressors": ["ImageRegressors"],
    "models.image.volatility": ["image_forecasts"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
