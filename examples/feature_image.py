"""Forecast the S&P 500's volatility from a feature image, and draw the image of its worst day.

    python examples/feature_image.py [image.html]

The prices, 1999 to 2018, come with the `arch` package.
"""

import sys

import numpy as np
from arch.data import sp500

from detectors import VolatilityForecaster, draw_image, image_forecasts, score_forecasts, stream_features
from detectors.models.image.layout import to_unit_range

closes = sp500.load()["Adj Close"]
forecasts, models = image_forecasts(closes, horizon=20)
print(score_forecasts(VolatilityForecaster(horizon=20).update_many(closes).hstack(forecasts), horizon=20))

features = stream_features(closes).drop("anchor")
table, worst = features.to_numpy(), int(np.argmin(closes.pct_change()))
figure = draw_image(models.image.layout, to_unit_range(table[worst], table), features.columns)
figure.update_layout(title=f"S&P 500 on {closes.index[worst]:%Y-%m-%d}: each feature within its own range")
path = sys.argv[1] if len(sys.argv) > 1 else "image.html"
figure.write_html(path)
print(f"Drew {path}")
