"""An episode as HTML for a notebook: a strip of pictures for each camera, and plots."""

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from robo_assets.api.samples import Samples
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.names import printable, some
from robo_assets.episode.record import TIMESTAMP
from robo_assets.formats.depth.values import false_colours

_PICTURES, _PICTURE_SIDE = 6, 160
_WIDTH, _HEIGHT, _MOST_LINES = 640, 110, 16
_LONGEST_TEXT = 200
_COLOURS = ("#4e79a7", "#f28e2b", "#e15759", "#59a14f", "#b07aa1", "#76b7b2", "#9c755f", "#c9a800")


def episode_html(
    name: str, facts: Iterable[tuple[str, Any]], streams: Mapping[str, Samples]
) -> str:
    """It has no script and loads nothing, so it also shows in a notebook that is not trusted."""
    rows = "".join(
        f'<tr><th>{_text(key)}</th><td style="text-align:left">{_text(value)}</td></tr>'
        for key, value in facts
        if value is not None
    )
    shown = [samples for key, samples in streams.items() if key != TIMESTAMP]
    shown.sort(key=lambda samples: not samples.stream.is_camera)
    # The classes keep MathJax from reading a task's dollars as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{_text(name)}</b><table>{rows}</table>'
        f"{''.join(map(_section, shown))}</div>"
    )


def _text(value: object) -> str:
    text = printable(str(value))
    return escape(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")


def _section(samples: Samples) -> str:
    try:
        if samples.stream.is_camera:
            body = _strip(samples)
        elif samples.dtype.kind in "biuf":
            body = _plot(samples)
        else:
            body = _text(some(list(dict.fromkeys(map(str, samples[:].flat)))))
        heading = f"{samples.key} {samples.shape}"
    except RoboAssetsError as failure:
        heading, body = samples.key, escape(printable(f"It cannot be read. {failure}"))
    return f'<div style="margin-top:8px"><code>{_text(heading)}</code><div>{body}</div></div>'


def _strip(camera: Samples) -> str:
    figures = []
    for step in np.unique(np.linspace(0, len(camera) - 1, _PICTURES).round().astype(int)):
        pixels, depth = camera[step], camera.stream.depth
        image = Image.fromarray(false_colours(pixels, depth) if depth else pixels)
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        figures.append(
            f'<span style="display:inline-block;margin-right:4px">'
            f'<img src="{source}" alt="step {step}"><br><small>step {step}</small></span>'
        )
    return "".join(figures)


def _plot(signal: Samples) -> str:
    values = signal[:].reshape(len(signal), -1).astype(np.float64)
    hidden, values = values.shape[1] - _MOST_LINES, values[:, :_MOST_LINES]
    finite = values[np.isfinite(values)]
    if not finite.size:
        return "It has no finite value."
    low, high = finite.min(), finite.max()
    lines, legend = [], [f"from {low:.4g} to {high:.4g}:"]
    for number, column in enumerate(values.T):
        colour = _COLOURS[number % len(_COLOURS)]
        points = _points((column - low) / (high - low or 1))
        lines.append(f'<polyline fill="none" stroke="{colour}" points="{points}"/>')
        name = signal.names[number] if number < len(signal.names) else number
        legend.append(f'<span style="color:{colour}">{_text(name)}</span>')
    if hidden > 0:
        legend.append(f"and {hidden:,} more that are not drawn")
    # As a picture, since notebooks that are not trusted drop SVG elements.
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 -2 {_WIDTH} {_HEIGHT + 4}">{"".join(lines)}</svg>'
    )
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="plot"><br><small>{" ".join(legend)}</small>'


def _points(shares: NDArray[np.float64]) -> str:
    """`shares` are of the plot's height. A long line keeps its extremes, so that spikes show."""
    steps = np.flatnonzero(np.isfinite(shares))
    if len(steps) > _WIDTH:
        runs = np.array_split(steps, _WIDTH // 2)
        steps = np.unique([run[[shares[run].argmin(), shares[run].argmax()]] for run in runs])
    scale = _WIDTH / max(1, len(shares) - 1)
    return " ".join(f"{step * scale:.1f},{(1 - shares[step]) * _HEIGHT:.1f}" for step in steps)
