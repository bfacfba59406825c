"""A feature image as a chart."""

import html
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.models.image.layout import Layout


def draw_image(layout: Layout, scaled: Floats, names: Sequence[str]) -> Any:
    """A plotly figure of one row of features in [0, 1], with each feature's name on its pixel."""
    import plotly.graph_objects as go  # slow to import, and nothing else here needs it

    if len(names) != len(layout.order):
        raise ValueError(f"there are {len(names)} names for {len(layout.order)} features")
    labels = [html.escape(names[feature], quote=False) for feature in layout.order]
    labels += [""] * (math.prod(layout.shape) - len(labels))
    heatmap = go.Heatmap(
        z=layout.image(scaled),
        text=np.reshape(labels, layout.shape).tolist(),
        texttemplate="%{text}",
        hovertemplate="%{text}: %{z:.2f}<extra></extra>",
        zmin=0,
        zmax=1,
        colorscale="Viridis",
    )
    axes = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "autorange": "reversed"}}
    return go.Figure(heatmap, {"template": "plotly_white", **axes})
