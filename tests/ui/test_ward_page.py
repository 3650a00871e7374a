import pytest

from streamer.core.bed import Bed
from streamer.core.updates import Status
from streamer.mqtt.broker import DEFAULT_URL, read_broker
from streamer.mqtt.topics import Topics
from streamer.ui.monitor import Monitor
from streamer.ui.terminal import Canvas
from streamer.ui.ward_page import in_order, ward_page
from tests.support.updates import scoring, started, tell


def ward(count):
    beds = [Bed(f"bed{number}") for number in range(count, 0, -1)]
    for bed in beds:
        tell(bed.apply, *scoring("W*5 N3*5"))
    return in_order(beds)


@pytest.mark.parametrize("canvas", [Canvas(80, 22), Canvas(200, 48)])
def test_thirty_two_beds_fit_and_a_silent_one_has_no_stage(canvas):
    beds = ward(32)
    beds[9].status = Status("silent", "last heard at 03:00")
    rows = ward_page(beds, 0, canvas)
    text = " ".join(" ".join(row.plain for row in rows).split())
    assert len(rows) <= canvas.height and all(row.cell_len <= canvas.width for row in rows)
    assert "bed10 ■ silent ?" in text
    assert text.count("scoring N3 80%") == 31


def test_more_beds_than_fit_are_paged_to_the_chosen_one():
    text = " ".join(row.plain for row in ward_page(ward(100), 99, Canvas(80, 22)))
    assert "bed100" in text and "bed1 " not in text


async def test_the_title_counts_the_beds_whose_rows_say_that_they_are_scoring():
    monitor = Monitor(None, read_broker(DEFAULT_URL))

    def post(message):
        monitor.take(message.topic, message.compose().encode(), retained=False)

    just_begun = started(), Status("scoring")
    leads_off = *scoring("N2*3"), Status("signal_lost", "C4-M1 is flat", unusable=True)
    for name, updates in {"one": just_begun, "two": just_begun, "three": leads_off}.items():
        tell(Topics(name, post, provisional_every_s=5, clear_after_s=60), *updates)
    assert "3 beds, 2 scoring" in monitor.draw(Canvas(80, 24))[0].plain
