"""A night's end: the final rescoring, and every file of its folder."""

import asyncio
import ctypes
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamer.night.atomic import replacing
from streamer.night.entries import Ending, Exported, History, Row
from streamer.night.exports import write_night
from streamer.night.folders import PROVISIONAL, SIGNALS
from streamer.night.journal import read_provisional
from streamer.night.lifecycle import End, epochs_kept
from streamer.night.live import LiveNight
from streamer.night.summary import summarise
from streamer.night.tables import HEADER, table_row
from streamer.stages import EPOCH_S
from streamer.updates import NightEnded, Notice, Status


async def finish(night: LiveNight, end: End) -> bool:
    """False if the results could not be written. Then, as after a crash, the next start retries."""
    history, folder = night.history, night.folder
    night.emit(Status("finalising", end.value))
    if history.ending is None:
        night.record(Ending(end, _epochs(history, end)))
    night.recorder.make_room()
    await night.recorder.commit()
    record = history.record(await asyncio.to_thread(night.scorer.final))
    summary = await _attempt(night, "its files", write_night, record, folder)
    for epoch, start in zip(record.final, history.starts, strict=False):
        night.recorder.add(Row("final", epoch, start))
    await night.recorder.drain()
    if summary is not None:
        await _attempt(night, f"{SIGNALS} or {PROVISIONAL}", write_raw, folder, history, folder)
        night.recorder.add(Exported())
    await night.recorder.close()
    night.emit(NightEnded(tuple(record.final), summary or summarise(record), folder))
    return summary is not None


def release_memory() -> None:
    """glibc keeps what the report and a night's rows took, unless it is asked to hand it back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def write_raw(folder: Path, history: History, out: Path, shift_s: float = 0) -> None:
    """The files that come straight from the journal. Onsets count from `shift_s` on its grid."""
    with replacing(out / PROVISIONAL) as draft, draft.open("wb") as file:
        file.write(HEADER.encode())
        for row in read_provisional(folder):
            if shift_s <= row.epoch.onset_s < history.epochs * EPOCH_S:
                onset_s = row.epoch.onset_s - shift_s
                epoch = replace(row.epoch, onset_s=onset_s, index=int(onset_s // EPOCH_S) + 1)
                file.write(table_row(epoch, row.start).encode(errors="replace"))
    if history.settings.keeps_signals:
        from streamer.night.signals import write_signals

        write_signals(folder, history, out / SIGNALS)


def _epochs(history: History, end: End) -> int:
    marked = [mark.onset_s for mark in history.marks if mark.kind == "end"]
    live = history.live[: math.ceil(marked[-1] / EPOCH_S)] if marked else history.live
    return epochs_kept(live, history.gaps, end)


async def _attempt(night: LiveNight, what: str, write: Callable, *arguments: Any) -> Any:
    try:
        return await asyncio.to_thread(write, *arguments)
    except Exception as error:  # whatever failed, the next night must still be recorded
        text = (
            f"The night ended, but {what} could not be written: {error}. "
            f"If the disk is full, make room. Then run: hypnostream export {night.folder}"
        )
        night.emit(Notice(text, alarm=True))
        return None
