"""The hypnodensity, the hypnogram and the clock axis under them."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
from rich.style import Style
from rich.text import Text

from streamer.core.bed import Bed
from streamer.core.protocols import without_moved_onsets
from streamer.core.record import MarkKind
from streamer.core.stages import EPOCH_S, Stage
from streamer.ui.text import (
    FAINT,
    PLAIN,
    STAGE_COLOURS,
    STAGE_SHADES,
    STAGE_STYLES,
    WARNING,
    line,
)
from streamer.ui.viewport import Window

LEVELS = (Stage.W, Stage.R, Stage.N1, Stage.N2, Stage.N3)  # from the top, in both charts
MARK_SIGNS = {
    MarkKind.LIGHTS_OFF: "▼",
    MarkKind.LIGHTS_ON: "▲",
    MarkKind.OUT_OF_BED: "↑",
    MarkKind.IN_BED: "↓",
    MarkKind.SEGMENT: "§",
    MarkKind.NOTE: "*",
    MarkKind.SLEEP_ONSET: "z",
}
_NAMES = [stage.name for stage in LEVELS]
_TICK_MINUTES = (5, 10, 15, 30, 60, 120, 180, 240, 360, 720)
_MIN_TICK_COLUMNS = 8

type Cell = tuple[str, Style]
_GAP: Cell = ("╱", FAINT)
_BLANK: Cell = (" ", PLAIN)
_JOINT: Cell = ("▏", FAINT)
# A cell holds two stages: the lower as a block some eighths high, the upper as its background.
_TWO_STAGES: list[Cell] = [
    (block, Style(color=STAGE_COLOURS[lower], bgcolor=STAGE_COLOURS[upper]))
    for upper in _NAMES
    for lower in _NAMES
    for block in " ▁▂▃▄▅▆▇█"
]


def hypnodensity(bed: Bed, window: Window, height: int, has_colour: bool) -> list[Text]:
    """The five probabilities stacked, each column the mean of its scored epochs."""
    sums = window.sums(np.nan_to_num(bed.probabilities[:, LEVELS]))
    totals = sums.sum(axis=1, keepdims=True)
    edges = np.cumsum(sums / np.maximum(totals, 1e-9), axis=1) * height
    covered = np.clip(edges - np.arange(height)[:, None, None], 0, 1)  # rows x columns x stages
    shares = np.diff(covered, prepend=0)
    if has_colour:
        cells, choices = _TWO_STAGES, _two_largest(shares)
    else:
        cells, choices = [(STAGE_SHADES[name], PLAIN) for name in _NAMES], shares.argmax(axis=2)
    choices[:, totals[:, 0] == 0] = -1
    cells = [*cells, _GAP]
    return [_row(cells[choice] for choice in row) for row in choices.tolist()]


def _two_largest(shares: np.ndarray) -> np.ndarray:
    """Return, for each cell, the index in _TWO_STAGES of the two stages that fill most of it."""
    pair = np.sort(np.argsort(shares, axis=2)[..., -2:], axis=2)
    upper, lower = pair[..., 0], pair[..., 1]
    sizes = np.take_along_axis(shares, pair, axis=2)
    eighths = np.rint(8 * sizes[..., 1] / np.maximum(sizes.sum(axis=2), 1e-9)).astype(int)
    # A cell of one stage is a full block on its own colour, which no font leaves a seam in.
    upper, lower = np.where(eighths == 8, lower, upper), np.where(eighths == 0, upper, lower)
    return (upper * len(LEVELS) + lower) * 9 + np.where(eighths == 0, 8, eighths)


def hypnogram(bed: Bed, window: Window, rows_a_stage: int, has_colour: bool) -> list[Text]:
    """Each column's commonest stage, as steps."""
    height = rows_a_stage * (len(LEVELS) - 1) + 1
    levels = _commonest_levels(bed, window)
    grid = [[_BLANK] * len(levels) for _ in range(height)]
    before = None
    for column, level in enumerate(levels):
        row = None if level is None else level * rows_a_stage
        if level is not None and row is not None:
            if before is not None:
                for between in range(min(row, before) + 1, max(row, before)):
                    grid[between][column] = _JOINT
            grid[row][column] = _block(level, has_colour)
        before = row
    return [_row(cells) for cells in grid]


def strip(bed: Bed, window: Window, has_colour: bool) -> Text:
    """The hypnogram on one line."""
    levels = _commonest_levels(bed, window)
    return _row(_GAP if level is None else _block(level, has_colour) for level in levels)


def _commonest_levels(bed: Bed, window: Window) -> list[int | None]:
    counts = window.sums(bed.stages[:, None] == np.array([*LEVELS, Stage.UNSCORED]))
    return [level if level < len(LEVELS) else None for level in counts.argmax(axis=1).tolist()]


def _block(level: int, has_colour: bool) -> Cell:
    name = _NAMES[level]
    return ("▇", STAGE_STYLES[name]) if has_colour else (STAGE_SHADES[name], PLAIN)


def axis(bed: Bed, window: Window) -> list[Text]:
    """A rule with the ticks, the marks and every gap however short, and the clock under it."""
    rule: list[Cell] = [("─", FAINT)] * window.columns
    labels = [" "] * window.columns
    for column, label in _ticks(bed, window):
        rule[column] = ("┬", FAINT)
        if 2 <= column < window.columns - 2:
            labels[column - 2 : column + 3] = label
    for column in np.flatnonzero(window.sums(bed.stages == Stage.UNSCORED)).tolist():
        rule[column] = ("×", WARNING)
    return [_row(rule), line(("".join(labels), FAINT))]


def marks(bed: Bed, window: Window) -> Text:
    """Each mark's sign over its moment, with as much of its name as fits before the next."""
    placed = {}
    for mark in sorted(without_moved_onsets(bed.marks), key=lambda mark: mark.onset_s):
        column = window.column_at(max(mark.onset_s, 0))
        if mark.kind in MARK_SIGNS and 0 <= column <= window.columns:
            while column in placed:
                column += 1
            placed[column] = mark
    row = Text()
    for column, mark in sorted(placed.items()):
        row.truncate(column, overflow="crop", pad=True)
        name = mark.text or mark.kind.replace("-", " ")
        row.append_text(line(MARK_SIGNS[mark.kind], (f" {name}", FAINT)))
    return row


def _ticks(bed: Bed, window: Window) -> Iterable[tuple[int, str]]:
    column_s = window.epochs_a_column * EPOCH_S
    wide_enough = (step for step in _TICK_MINUTES if 60 * step >= _MIN_TICK_COLUMNS * column_s)
    step_s = 60 * next(wide_enough, 24 * 60)
    first_s = window.first_epoch * EPOCH_S
    first = bed.local_time(first_s)
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    onset_s = first_s + (midnight - first).total_seconds() % step_s
    while (column := window.column_at(onset_s)) < window.columns:
        yield column, f"{bed.local_time(onset_s + 1):%H:%M}"
        onset_s += step_s


def _row(cells: Iterable[Cell]) -> Text:
    row = Text()
    for style, run in groupby(cells, key=lambda cell: cell[1]):
        row.append("".join(character for character, _ in run), style)
    return row
