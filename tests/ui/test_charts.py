import time

import numpy as np
import pytest
from rich.color import Color, ColorSystem
from rich.console import Console

from streamer.core.bed import Bed
from streamer.core.protocols import protocol_mark
from streamer.core.record import Mark
from streamer.core.stages import choose_stages
from streamer.core.updates import MarksChanged
from streamer.ui import charts
from streamer.ui.text import STAGE_COLOURS
from streamer.ui.viewport import Viewport, Window
from tests.support.updates import scoring, tell


@pytest.fixture
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def bed_of(stages, *marks):
    bed = Bed("bed")
    tell(bed.apply, *scoring(stages), MarksChanged(marks))
    return bed


def test_each_stage_fills_its_share_of_a_column_to_an_eighth_of_a_row():
    bed, shares = bed_of("W"), np.array([[10, 9, 14, 19, 12]]) / 64
    bed.replace_past(shares, choose_stages(shares))
    eighths = dict.fromkeys(STAGE_COLOURS.values(), 0)
    for row in charts.hypnodensity(bed, Window(0, 1, 10), 8, has_colour=True):
        style, height = row.get_style_at_offset(Console(), 0), " ▁▂▃▄▅▆▇█".index(row.plain)
        eighths[style.color.name] += height
        eighths[style.bgcolor.name] += 8 - height
    assert list(eighths.values()) == [10, 9, 14, 19, 12]


def test_the_stages_keep_their_colours_on_a_terminal_of_sixteen():
    numbers = [
        Color.parse(c).downgrade(ColorSystem.STANDARD).number for c in STAGE_COLOURS.values()
    ]
    white, cyan, blue, green, red = 7, 6, 4, 2, 1
    assert [number % 8 for number in numbers] == [white, cyan, blue, green, red]


def test_without_colour_each_stage_has_a_shade_and_a_gap_is_hatched():
    rows = charts.hypnodensity(bed_of("W N1 N2 ? N3 R"), Window(0, 1, 10), 3, has_colour=False)
    assert rows[1].plain == "·░▒╱█≡"


def test_the_hypnogram_shows_each_columns_commonest_stage():
    rows = charts.hypnogram(bed_of("W*3 N3*2 W ?*3 R"), Window(0, 3, 10), 1, has_colour=True)
    assert [row.plain for row in rows] == ["▇   ", " ▏ ▇", " ▏  ", " ▏  ", " ▇  "]


def test_the_axis_has_round_clock_times_and_even_a_gap_of_one_epoch(in_utc):
    rule, labels = charts.axis(bed_of("W*40 ? W*100"), Window(30, 6, 24))
    assert rule.plain == "─×───┬─────────┬────────"
    assert labels.plain == "   23:00     23:30      "


def test_marks_stand_at_their_moment_and_none_hides_another():
    marks = Mark("lights-off", 65), Mark("note", 70, "snores"), Mark("segment", 390, "CPAP")
    assert charts.marks(bed_of("W*20", *marks), Window(0, 1, 30)).plain == "  ▼* snores  § CPAP"


def test_zoom_follows_the_newest_epoch_until_it_is_panned():
    viewport = Viewport()
    assert viewport.window(800, 100) == Window(0, 8, 100)
    viewport.zoom_in()
    assert viewport.window(840, 100) == Window(440, 4, 100)
    viewport.pan(-1)
    assert viewport.window(840, 100) == viewport.window(900, 100) == Window(308, 4, 100)
    for _ in range(9):
        viewport.pan(-1)
    assert viewport.window(900, 100).first_epoch == 0
    viewport.zoom_out()
    viewport.zoom_out()
    assert viewport.is_whole and not viewport.is_in_the_past


def test_a_moved_sleep_onset_stands_only_where_it_was_moved_to():
    first = Mark("sleep-onset", 150), Mark("sleep-onset", 120), Mark("lights-on", 210)
    second = Mark("lights-off", 240), Mark("sleep-onset", 270)
    bed = bed_of("W*20", protocol_mark("mslt"), Mark("lights-off", 0), *first, *second)
    assert charts.marks(bed, Window(0, 1, 30)).plain == "▼ liz s▲▼z sleep onset"


def test_a_lights_off_that_is_marked_twice_leaves_the_trial_one_sleep_onset():
    first = Mark("lights-off", 0), Mark("sleep-onset", 60)
    again = Mark("lights-off", 120), Mark("sleep-onset", 180)
    bed = bed_of("W*20", protocol_mark("mslt"), *first, *again)
    assert bed.nap_test.trials[0].sleep_onset_epoch == 6
    assert charts.marks(bed, Window(0, 1, 30)).plain == "▼ li▼ z sleep onset"
