"""Figures. Each function takes plain numbers and returns a matplotlib figure."""

import datetime
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib import colormaps, get_cachedir, rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from .dates import NO_DATE

logger = logging.getLogger(__name__)
COLOURS = {"favor": "#0072b2", "against": "#d55e00", "none": "#777777"}  # Told apart with colour blindness too.
MAX_PANELS = 24


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure((4.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1.02), ylim=(0, 1.04))
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def plot_calibration(bins: dict[str, Any]) -> Figure:
    figure, axes = _axes("Stated probability", "Accuracy")
    axes.plot([0, 1], [0, 1], ":", color=COLOURS["none"])
    axes.plot(bins["confidence"], bins["accuracy"], color=COLOURS["favor"])
    axes.scatter(bins["confidence"], bins["accuracy"], 10 + 200 * bins["rows"] / bins["rows"].sum(), COLOURS["favor"])
    return figure


def plot_coverage(coverage: np.ndarray, accuracy: np.ndarray) -> Figure:
    figure, axes = _axes("Rows kept, surest first", "Accuracy on them")
    shown = np.unique(np.linspace(len(coverage) // 50, len(coverage) - 1, 200).astype(int))
    axes.plot(coverage[shown], accuracy[shown], color=COLOURS["favor"])
    return figure


def plot_shares(rows: Sequence[dict[str, Any]], corrected: bool) -> Figure:
    """One panel for each target and group, the largest `MAX_PANELS` of them. Takes the rows of `Shares`."""
    classes, panels = list(dict.fromkeys(row["stance"] for row in rows)), defaultdict(list)
    palette = COLOURS if set(classes) <= set(COLOURS) else {c: colormaps["tab10"](i) for i, c in enumerate(classes)}
    colours = {name: palette[name] for name in classes}
    for row in rows:
        if row.get("period") != NO_DATE:
            panels[" / ".join(str(row[name]) for name in ("target", "group") if name in row)].append(row)
    largest = set(sorted(panels, key=lambda title: -sum(row["rows"] for row in panels[title]))[:MAX_PANELS])
    columns = min(max(len(largest), 1), 3)
    lines = max(math.ceil(len(largest) / columns), 1)
    figure = Figure((max(4.6 * columns, 7), 3 * lines + 0.9), layout="constrained")
    for index, title in enumerate((title for title in panels if title in largest), 1):
        axes = figure.add_subplot(lines, columns, index, ylim=(0, 1))
        axes.set_title(title[:50], parse_math=False)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        _draw_shares(axes, panels[title], corrected, colours)
    handles = [Line2D([], [], color=colour, marker="o", label=stance) for stance, colour in colours.items()]
    if corrected:
        handles.append(Line2D([], [], color="black", linestyle=":", marker="x", label="raw count"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    title = "Corrected shares with 95% intervals" if corrected else "Uncorrected: counts of the model's labels"
    title += ", each author once" if rows and "units" in rows[0] else ""
    figure.suptitle(title + (f" (largest {MAX_PANELS} of {len(panels)})" if len(panels) > MAX_PANELS else ""))
    texts = figure.findobj(Text)
    families = _fonts_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set_fontfamily(families)
    return figure


def _fonts_for(text: str) -> list[str]:
    """The usual fonts, then installed ones for what they lack: matplotlib falls back only on those that are named."""
    families, usual = list(rcParams["font.family"]), get_font(findfont(FontProperties()))
    missing = [each for each in dict.fromkeys(text) if each.isprintable() and not usual.get_char_index(ord(each))]
    for font in sorted(fontManager.ttflist, key=lambda font: (font.style != "normal", font.weight != 400, font.name)):
        if missing and "LastResort" not in font.name.replace(" ", ""):  # That one has a box for every character.
            with suppress(OSError):  # Removed since matplotlib listed it.
                left = [each for each in missing if not get_font(font.fname).get_char_index(ord(each))]
                families += [font.name] * (left != missing)
                missing = left
    if missing:
        logger.warning(
            f"The plot shows boxes for {''.join(missing[:10])!r}. Install a font that has these characters, then "
            f"delete fontlist-*.json in {get_cachedir()} so that matplotlib finds it."
        )
    return families


def _draw_shares(axes: Any, rows: list[dict[str, Any]], corrected: bool, colours: dict[str, Any]) -> None:
    over_time = "period" in rows[0]
    for place, (stance, colour) in enumerate(colours.items()):
        own = [row for row in rows if row["stance"] == stance]
        x: Any = [_start_of(row["period"]) for row in own] if over_time else [place]
        values = {name: np.array([row.get(name) for row in own], float) for name in ("raw", "corrected", "low", "high")}
        axes.plot(x, values["raw"], ":x" if corrected else "-o", color=colour, markersize=4, clip_on=False)
        if corrected:
            axes.plot(x, values["corrected"], "-o", color=colour, markersize=4, clip_on=False)
            if len(own) > 1:
                axes.fill_between(x, values["low"], values["high"], color=colour, alpha=0.15, linewidth=0)
            else:
                axes.vlines(x, values["low"], values["high"], color=colour)
    if over_time:
        names = sorted({row["period"] for row in rows})
        names = names[:: math.ceil(len(names) / 4)]
        axes.set_xticks([_start_of(name) for name in names], names)
    else:
        axes.set_xticks(range(len(colours)), list(colours), rotation=45 * (len(colours) > 4), parse_math=False)
        axes.set_xlim(-0.5, len(colours) - 0.5)


def _start_of(period: str) -> datetime.date:
    if "Q" in period:
        return datetime.date(int(period[:4]), 3 * int(period[-1]) - 2, 1)
    return datetime.date.fromisoformat(period if "W" in period else (period + "-01-01")[:10])
