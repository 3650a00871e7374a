"""Label built nights: a teacher's probabilities, blended with the stages that built them."""

import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np

from models.calibration import score_night
from models.data.nights import TrainingNight, keep_only, open_night
from streamer.core.errors import InputError
from streamer.scoring.bundle import Bundle
from streamer.signal.inputs import EEG, EOG

type Teacher = Callable[[Sequence[Path]], None]  # writes its probabilities into each night's folder

# The expert's stage counts for most where the signal is the one that they saw.
_TEACHER_SHARE = {
    "unfolded": 0.5,
    "recombined": 0.95,
    "clinic": 0.75,
    "simulated": 0.95,
    "daytime": 0,
}
_SHARPNESS = 1.25  # where both agree on a stage, it is surer than their mean says
_TAUGHT = "teacher.npy"
_GSSC_SCRIPT = Path(__file__).parents[1] / "teacher.py"
_NIGHTS_A_CALL = 32


def gssc_teacher(python: Path) -> Teacher:
    """GSSC, in its own environment and without a network."""

    def teach(folders: Sequence[Path]) -> None:
        if not shutil.which(python):
            raise InputError(f"There is no Python at {python}. `make peers` installs the teacher.")
        if subprocess.call(["unshare", "-rn", python, "-I", _GSSC_SCRIPT, *folders]):
            raise InputError(f"The teacher failed under {python}; its own message is above.")

    return teach


def bundle_teacher(bundle: Bundle) -> Teacher:
    """A model's final horizon, so that fine-tuning keeps what that model knows of nights."""

    def teach(folders: Sequence[Path]) -> None:
        for folder in folders:
            _, horizons = score_night(bundle, keep_only(open_night(folder), EEG, EOG).inputs)
            np.save(folder / "partial.npy", horizons.final().probabilities)
            (folder / "partial.npy").replace(folder / _TAUGHT)

    return teach


def label_nights(
    folders: Sequence[Path], teach: Teacher, advance: Callable[[int], None]
) -> list[TrainingNight]:
    """Open built nights, and have the teacher label those that it has not seen."""
    shares = {folder: _TEACHER_SHARE[folder.name.split("-")[0]] for folder in folders}
    waiting = [f for f, share in shares.items() if share and not (f / _TAUGHT).exists()]
    advance(len(folders) - len(waiting))
    for some in batched(waiting, _NIGHTS_A_CALL, strict=False):
        teach(some)
        advance(len(some))
    return [_blended(folder, share) for folder, share in shares.items()]


def _blended(folder: Path, teacher_share: float) -> TrainingNight:
    night = open_night(folder)
    if not teacher_share:
        return night
    blend = teacher_share * np.load(folder / _TAUGHT) + (1 - teacher_share) * night.labels
    odds = blend.astype(np.float32) ** _SHARPNESS
    return replace(night, labels=odds / odds.sum(axis=1, keepdims=True))
