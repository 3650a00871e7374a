"""The trials of a Multiple Sleep Latency Test (MSLT) or a Maintenance of Wakefulness Test (MWT).

The rules are the AASM's (Krahn et al. 2021). A test is a pure function of a study's stages and
marks, so the screen, the topics, the files and a reviewer's corrections all agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import inf
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.core.errors import InputError
from streamer.core.periods import nearest_boundary
from streamer.core.protocol_kind import ProtocolKind
from streamer.core.record import Mark, MarkKind
from streamer.core.stages import EPOCH_S, Stage
from streamer.core.statistics import EPOCH_MIN


class TrialState(StrEnum):
    """How far a trial has got."""

    RUNNING = "running"
    DUE = "due"  # the rules end it, and the lights are still off
    COMPLETE = "complete"
    CUT_SHORT = "cut_short"  # the lights came on, or the study ended, before the rules ended it


_WAIT_EPOCHS = {ProtocolKind.MSLT: 40, ProtocolKind.MWT: 80}  # for sleep: 20 and 40 minutes
_NAP_EPOCHS = 30  # the MSLT's 15 minutes from sleep onset
_N1_RUN_EPOCHS = 3
_SLACK_EPOCHS = 1  # a lights-on that is a few seconds early may fall on the boundary before
_MIN_NIGHT_SLEEP_EPOCHS = 240  # two hours; five naps have an hour and a quarter


@dataclass(frozen=True)
class Trial:
    """One trial, from its lights-off. Epochs count from the study's first, from 0."""

    number: int  # from 1
    state: TrialState
    start_epoch: int
    stop_epoch: int  # how far it has got
    due_epoch: int  # where the rules end it, unless sleep changes that
    sleep_onset_epoch: int | None
    sleep_onset_marked: bool  # by a person, in place of the first epoch of sleep
    sleep_latency_min: float | None  # None until it is known, and if it cannot be
    rem_latency_min: float | None  # from sleep onset
    soremp: bool
    unscored_min: float

    @property
    def is_under_way(self) -> bool:
        return self.state in (TrialState.RUNNING, TrialState.DUE)


@dataclass(frozen=True)
class NapTest:
    """An MSLT or an MWT, with its trials so far."""

    kind: ProtocolKind
    trials: tuple[Trial, ...]

    @property
    def current(self) -> Trial | None:
        """The trial whose lights are off."""
        return self.trials[-1] if self.trials and self.trials[-1].is_under_way else None

    @property
    def latencies_min(self) -> list[float]:
        """The sleep latency of each trial that has one."""
        return [t.sleep_latency_min for t in self.trials if t.sleep_latency_min is not None]

    @property
    def mean_sleep_latency_min(self) -> float | None:
        return round(fmean(self.latencies_min), 2) if self.latencies_min else None

    @property
    def soremps(self) -> int:
        return sum(trial.soremp for trial in self.trials)


class _Darkness(NamedTuple):
    """The time from a lights-off to its lights-on."""

    off_s: float
    on_s: float  # inf while the lights are off

    def of(self, stages: NDArray[np.int8]) -> NDArray[np.int8]:
        """The part of a study's stages that lies in it."""
        stop = None if self.on_s == inf else nearest_boundary(self.on_s)
        return stages[nearest_boundary(self.off_s) : stop]

    def sleep_onsets(self, marks: Sequence[Mark]) -> list[Mark]:
        """The sleep onsets that were marked in it. Each takes the place of the one before."""
        # A trial starts on the epoch boundary nearest to its lights-off, which may be before it.
        first_s = min(self.off_s, nearest_boundary(self.off_s) * EPOCH_S)
        onsets = (mark for mark in marks if mark.kind == MarkKind.SLEEP_ONSET)
        return [mark for mark in onsets if first_s <= mark.onset_s < self.on_s]


def read_protocol(name: str) -> ProtocolKind:
    """The protocol that a person named, in any letter case."""
    try:
        return ProtocolKind(name.strip().lower())
    except ValueError:
        raise InputError(
            f"{name!r} is not a protocol. The protocols are {', '.join(ProtocolKind)}."
        ) from None


def protocol_mark(name: str) -> Mark:
    """The mark that gives a study this protocol from its start."""
    return Mark(MarkKind.PROTOCOL, 0.0, str(read_protocol(name)))


def marked_protocol(marks: Sequence[Mark]) -> ProtocolKind | None:
    """The protocol of the latest mark that names one."""
    mark = _latest_protocol_mark(marks)
    return read_protocol(mark.text) if mark else None


def holds_a_night(stages: NDArray[np.int8]) -> bool:
    """Whether there is more sleep in these stages than a day of naps would have."""
    return int((stages > Stage.W).sum()) >= _MIN_NIGHT_SLEEP_EPOCHS


def nap_test(
    stages: NDArray[np.int8], marks: Sequence[Mark], *, has_ended: bool = True
) -> NapTest | None:
    """Find the trials of a study. None unless its latest protocol mark names the MSLT or the MWT.

    `stages` has one `Stage` an epoch, and `marks` are in the order in which they were made.
    Until the study `has_ended`, a trial whose lights are off is still under way.
    """
    chosen = _latest_protocol_mark(marks)
    if chosen is None or (kind := read_protocol(chosen.text)) not in _WAIT_EPOCHS:
        return None
    darknesses = _darknesses(marks, _WAIT_EPOCHS[kind] * EPOCH_S)
    if nights := [each for each in darknesses if holds_a_night(each.of(stages))]:
        # The study begins with the night before, which the lights may have broken into pieces.
        since_s = max(chosen.onset_s, nights[-1].on_s)
        darknesses = [each for each in darknesses if each.on_s > since_s]
    trials: list[Trial] = []
    for darkness in darknesses:
        start, dark = nearest_boundary(darkness.off_s), darkness.of(stages)
        is_open = darkness.on_s == inf and not has_ended
        if len(dark) or is_open:
            onsets = darkness.sleep_onsets(marks)
            marked = max(0, int(onsets[-1].onset_s // EPOCH_S) - start) if onsets else None
            trials.append(_trial(kind, len(trials) + 1, start, dark, marked, is_open))
    return NapTest(kind, tuple(trials))


def without_moved_onsets(marks: Sequence[Mark]) -> list[Mark]:
    """The marks, less each sleep onset that a later one of its trial has replaced."""
    if (kind := marked_protocol(marks)) is None or kind not in _WAIT_EPOCHS:
        return list(marks)
    standing = list(marks)
    for darkness in _darknesses(marks, _WAIT_EPOCHS[kind] * EPOCH_S):
        for moved in darkness.sleep_onsets(standing)[:-1]:
            standing.remove(moved)
    return standing


def _latest_protocol_mark(marks: Sequence[Mark]) -> Mark | None:
    return next((mark for mark in reversed(marks) if mark.kind == MarkKind.PROTOCOL), None)


def _darknesses(marks: Sequence[Mark], wait_s: float) -> list[_Darkness]:
    """From each lights-off to its lights-on or, if that was forgotten, to the next lights-off."""
    found: list[_Darkness] = []
    for mark in sorted(marks, key=lambda mark: mark.onset_s):
        is_dark = bool(found) and found[-1].on_s == inf
        is_off = mark.kind == MarkKind.LIGHTS_OFF
        if is_off and is_dark and mark.onset_s < found[-1].off_s + wait_s:
            continue  # the same lights-off, marked twice
        if is_dark and (is_off or mark.kind == MarkKind.LIGHTS_ON):
            found[-1] = found[-1]._replace(on_s=mark.onset_s)
        if is_off:
            found.append(_Darkness(mark.onset_s, inf))
    return found


def _trial(
    kind: ProtocolKind,
    number: int,
    start: int,
    dark: NDArray[np.int8],
    marked_onset: int | None,
    is_open: bool,
) -> Trial:
    """Apply the rules to `dark`, the stages since lights-off. Epochs count from there too."""
    wait = _WAIT_EPOCHS[kind]
    onset = _first(dark > Stage.W) if marked_onset is None else marked_onset
    if onset is not None and onset >= wait:
        onset = None
    if onset is None:
        due = wait
    elif kind is ProtocolKind.MSLT:
        due = onset + _NAP_EPOCHS
    else:
        due = onset + _epochs_to_unequivocal_sleep(dark[onset:wait], wait - onset)

    if is_open:
        state = TrialState.DUE if len(dark) >= due else TrialState.RUNNING
    else:
        state = TrialState.COMPLETE if len(dark) + _SLACK_EPOCHS >= due else TrialState.CUT_SHORT
    stages = dark[:due]
    unscored = stages == Stage.UNSCORED
    latency = onset
    if onset is None and state in (TrialState.DUE, TrialState.COMPLETE):
        latency = wait
    if marked_onset is None and latency and unscored[:latency].mean() > 0.5:
        latency = None  # nobody knows that the sleeper was awake
    rem = None if onset is None else _first(stages[onset:] == Stage.R)
    return Trial(
        number=number,
        state=state,
        start_epoch=start,
        stop_epoch=start + len(stages),
        due_epoch=start + due,
        sleep_onset_epoch=None if onset is None else start + onset,
        sleep_onset_marked=marked_onset is not None,
        sleep_latency_min=None if latency is None else latency * EPOCH_MIN,
        rem_latency_min=None if rem is None else rem * EPOCH_MIN,
        soremp=kind is ProtocolKind.MSLT and rem is not None,
        unscored_min=int(unscored.sum()) * EPOCH_MIN,
    )


def _epochs_to_unequivocal_sleep(stages: NDArray[np.int8], limit: int) -> int:
    """The count up to the third N1 in a row or the first other sleep; `limit` without either."""
    run = 0
    for count, stage in enumerate(stages.tolist(), 1):
        run = run + 1 if stage == Stage.N1 else 0
        if run == _N1_RUN_EPOCHS or stage > Stage.N1:
            return count
    return limit


def _first(found: NDArray[np.bool_]) -> int | None:
    return int(found.argmax()) if found.any() else None
