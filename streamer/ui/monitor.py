"""The monitor's screen: the ward, or one bed's page with the bedside's keys for marks."""

import asyncio
import time
from datetime import UTC, datetime

import aiomqtt
from rich.text import Text

from streamer.core.bed import SCORING_STATES, Bed
from streamer.core.marks import MarkRequest
from streamer.core.updates import BrokerState
from streamer.mqtt import staff
from streamer.mqtt.broker import Broker
from streamer.mqtt.connection import Connection, cancel
from streamer.mqtt.mark_sender import send_mark
from streamer.mqtt.payloads import ROOT
from streamer.mqtt.ward import Ward
from streamer.ui import keys
from streamer.ui.alarms import Alarms, troubles
from streamer.ui.bed_page import ZOOM_HELP, BedPage, corner, header
from streamer.ui.keyboard import DOWN, ENTER, ESCAPE, UP
from streamer.ui.keys import MarkKeys
from streamer.ui.message_pane import MessagePane
from streamer.ui.show import show
from streamer.ui.terminal import Canvas
from streamer.ui.text import FAINT, STRONG, key_hints, key_table, line, spread, wrapped
from streamer.ui.ward_page import in_order, ward_page

_TOPICS = ("status", "leads", "night", "protocol", "epoch", "provisional", "gate/+")
_HELP = (*keys.HELP, ("a", "acknowledge the alarm"), *ZOOM_HELP)
_FRESH_S = 60  # for so long the answer to a mark stays on the screen
_RECONNECTING_S = 12  # after an outage the boxes need this long to be heard again


async def monitor(broker: Broker, bed_name: str | None) -> None:
    """Show one bed, or all, until the user quits."""
    view = Monitor(bed_name, broker)
    topics = [f"{ROOT}/{bed_name or '+'}/{topic}" for topic in _TOPICS]
    topics += [staff.marks_topic(bed_name or "+")] if broker.user else []

    async def session(client: aiomqtt.Client) -> None:
        await client.subscribe([(topic, 0) for topic in topics])
        async for message in client.messages:
            view.take(str(message.topic), message.payload, retained=message.retain)

    listening = asyncio.create_task(Connection(broker, "monitor", view.note_broker).keep(session))
    try:
        await show(view, view.take_news, view.finished)
    finally:
        await cancel(listening)


class Monitor:
    """The view of the ward. Given a bed's name, it shows that bed alone."""

    def __init__(self, bed_name: str | None, broker: Broker) -> None:
        self.ward = Ward()
        self.finished = asyncio.Event()
        self._has_news = False
        self._is_one_bed = bed_name is not None
        self._open_bed = bed_name
        self._chosen = 0
        self._page = BedPage()
        self._alarms = Alarms()
        self._messages = MessagePane()
        self._shows_help = False
        self._login = broker
        self._keys: MarkKeys | None = None  # of the bed that the last key went to
        self._sending = asyncio.Lock()  # marks arrive in the order of their keys
        self._broker: BrokerState | None = None
        self._boxes_due_at = 0.0

    @property
    def is_ringing(self) -> bool:
        return self._alarms.is_ringing

    def note_broker(self, state: BrokerState) -> None:
        if state.connected and self._broker and self.ward.beds:
            self._boxes_due_at = time.monotonic() + _RECONNECTING_S
        self._broker, self._has_news = state, True
        self._review()

    def take(self, topic: str, payload: bytes, *, retained: bool) -> None:
        self.ward.take(topic, payload, retained=retained, now=_now())
        if topic.endswith("/status") and not retained:
            self._review()  # now, so that a loss shorter than a frame still rings
        # The ward's lines leave out what changes every few seconds.
        is_brief = topic.endswith("/provisional") or "/gate/" in topic
        self._has_news |= not is_brief or topic.startswith(f"{ROOT}/{self._open_bed}/")

    def take_news(self) -> bool:
        has_news, self._has_news = self._has_news, False
        return has_news

    def press(self, key: str) -> None:
        beds, bed = in_order(self.ward.beds.values()), self.ward.beds.get(self._open_bed or "")
        if self._keys and self._keys.is_asking:
            self._keys.press(key)
        elif key in ("q", "Q"):
            self._quit()
        elif key in ("a", "A", " "):
            self._alarms.acknowledge()
        elif self._shows_help or key in ("?", "h"):
            self._shows_help = not self._shows_help
        elif key in (UP, DOWN, ENTER) and beds and not self._is_one_bed:
            self._chosen = (self._chosen + {UP: -1, DOWN: 1, ENTER: 0}[key]) % len(beds)
            if key == ENTER or self._open_bed:
                self._open_bed, self._page = beds[self._chosen].name, BedPage()
        elif key == ESCAPE and not self._is_one_bed:
            self._open_bed = None
        elif bed:  # only a bed that fills the screen can be marked, so it is never mistaken
            self._page.press(key)
            self._keys = self._keys_of(bed)
            self._keys.press(key)

    def draw(self, canvas: Canvas) -> list[Text]:
        self._review()
        bed = self.ward.beds.get(self._open_bed or "")
        top = [header(bed, self._broker, canvas.width) if bed else self._title(canvas.width)]
        top += self._alarms.banner(canvas.width)
        is_fresh = self._messages.age_s < _FRESH_S
        bottom = self._messages.draw(canvas.width, 3, newest=1) if is_fresh else []
        bottom.append(self._prompt(bed, canvas.width))
        room = max(0, canvas.height - len(top) - len(bottom))
        body = self._body(bed, Canvas(canvas.width, room, canvas.has_colour))
        return [*top, *(body + [Text()] * room)[:room], *bottom]

    def _keys_of(self, bed: Bed) -> MarkKeys:
        night_id = bed.night_under_way  # the one on the screen as the key is pressed

        async def mark(request: MarkRequest) -> str:
            asked_at = time.monotonic()
            async with self._sending:
                return await send_mark(self._login, bed.name, request, night_id, asked_at)

        return MarkKeys(bed, mark, lambda text: self._say(f"{bed.name}: {text}"))

    def _say(self, text: str) -> None:
        self._messages.add(text)
        self._has_news = True

    def _quit(self) -> None:
        if self._sending.locked():
            self._say("A mark is on its way. Quit once it is answered, or with Ctrl-C.")
        else:
            self.finished.set()

    def _review(self) -> None:
        is_connected = self._broker is None or self._broker.connected
        self.ward.review(_now(), is_connected=is_connected)
        present = {
            f"{bed.name} {about}": f"{bed.name}: {text}"
            for bed in self.ward.beds.values()
            for about, text in troubles(bed).items()
            # Judged by the leads of the epoch before, one bad epoch would pass for two.
            if not (about.startswith("lead") and bed.name in self.ward.awaiting_leads)
            or self._alarms.is_present(f"{bed.name} {about}")
        }
        if not is_connected:
            self._alarms.review({"broker": "the broker is lost"} if present else {})
        elif time.monotonic() >= self._boxes_due_at:
            self._alarms.review(present)

    def _body(self, bed: Bed | None, canvas: Canvas) -> list[Text]:
        if self._shows_help:
            return _help(bed, canvas.height)
        if bed and bed.night:
            return self._page.draw(bed, canvas)
        if self.ward.beds and not bed:
            beds = in_order(self.ward.beds.values())
            return ward_page(beds, min(self._chosen, len(beds) - 1), canvas)
        if self._broker is None:
            words = "Connecting to the broker."
        elif not self._broker.connected:
            words = f"No MQTT broker at {self._broker.detail}. Still trying."
        elif bed:
            words = "This bed has no night."
        else:
            missing = f"The bed {self._open_bed} is not" if self._open_bed else "No bed is"
            words = f"{missing} on the broker at {self._broker.detail} yet."
        return [Text(), *(line(" ", part) for part in wrapped(words, canvas.width - 2))]

    def _title(self, width: int) -> Text:
        beds = self.ward.beds.values()
        tally = f"  {len(beds)} bed{'s' * (len(beds) != 1)}"
        tally += f", {sum(bed.status.state in SCORING_STATES for bed in beds)} scoring"
        title = line(
            (f" {self._open_bed or 'ward'}", STRONG), ("" if self._open_bed else tally, FAINT)
        )
        return spread(title, corner(self._broker), width)

    def _prompt(self, bed: Bed | None, width: int) -> Text:
        if self._keys and self._keys.is_asking:
            return self._keys.question(width)
        if self._shows_help:
            return key_hints([("any key", "back")])
        hints = [("↑ ↓", "choose"), ("Enter", "open")]
        if bed and self.ward.takes_marks(bed.name):
            hints = [*keys.hints(bed), ("?", "help")]
        elif self._open_bed:
            hints = [("+ -", "zoom"), ("← →", "move"), ("0", "whole night")]
            hints += [] if self._is_one_bed else [("↑ ↓", "bed")]
        hints += [("Esc", "ward")] if self._open_bed and not self._is_one_bed else []
        return key_hints([*hints, ("q", "quit")])


def _help(bed: Bed | None, height: int) -> list[Text]:
    """Return the keys, and as many of the bed's latest marks as fit, with who made each."""
    lines = [*key_table(_HELP), Text()]
    if bed and bed.night:
        latest_first = sorted(bed.marks, key=lambda mark: -mark.onset_s)
        for mark in reversed(latest_first[: max(0, height - len(lines))]):
            moment = (f" {bed.local_time(mark.onset_s):%H:%M:%S}  ", FAINT)
            author = (f" ({mark.by}) " if mark.by else " ", FAINT)
            lines.append(line(moment, (mark.kind, STRONG), author, mark.text))
    return lines


def _now() -> datetime:
    return datetime.now(UTC)
