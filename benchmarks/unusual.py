"""Real signal outside an ordinary night: awake people, naps, artefacts, and no brain at all.

The noise and the artefacts are written here afresh, so none comes from training's own code.
"""

from dataclasses import replace

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from benchmarks.cases import Case, plus
from models.data.fragments import WAKE_SETS, load_people, microvolts
from streamer.core.stages import EPOCH_S, Stage

NAP_WAKE_EPOCHS, NAP_REM_EPOCHS = 14, 20
_NOISE_EPOCHS = 40


def people(data, source, channels=None, set_aside=True):
    """Each person who was set aside from a training source, or each other one, as a recording."""
    cases = []
    for arrays in load_people(data, source, set_aside=set_aside):
        names = arrays["channels"].tolist()
        rows = [names.index(name) for name in channels or names]
        leads_uv = microvolts(arrays)[:, rows].swapaxes(0, 1).reshape(len(rows), -1)
        rate_hz = int(arrays["rate_hz"])
        cases.append(Case(source, leads_uv, rate_hz, arrays["stage"], tuple(channels or names)))
    return cases


def awake_people(data):
    sets = {source: people(data, source) for source in WAKE_SETS}
    return sets | {"eegmat-awake, C4 alone": people(data, "eegmat-awake", ["EEG C4"])}


def naps(case, wake_epochs=NAP_WAKE_EPOCHS):
    """Some of the wake before the night, then ten minutes of its REM, until all REM is used."""
    random, rem = np.random.default_rng(0), np.flatnonzero(case.stages == Stage.R)
    wake = np.flatnonzero(case.stages == Stage.W)
    wake = wake[: max(NAP_WAKE_EPOCHS, np.argmax(case.stages > Stage.W))]
    return [
        case.excerpt(np.concatenate([np.resize(wake[first:], wake_epochs), part]))
        for part in np.array_split(rem, -(-len(rem) // NAP_REM_EPOCHS))
        for first in [random.integers(len(wake) - NAP_WAKE_EPOCHS + 1)]
    ]


def _white(time_s, seed=0):
    return np.random.default_rng(seed).normal(size=len(time_s))


def _band(time_s, low_hz, high_hz, order, seed=0):
    sections = butter(order, [low_hz, high_hz], "band", fs=1 / time_s[1], output="sos")
    samples = sosfilt(sections, _white(time_s, seed))
    return samples / samples.std()


def _power_law(time_s, exponent, seed=0):
    hz = np.fft.rfftfreq(len(time_s), time_s[1]).clip(0.1)
    samples = np.fft.irfft(np.fft.rfft(_white(time_s, seed)) * hz ** (-exponent / 2), len(time_s))
    return samples / samples.std()


def _pulse_uv(time_s):
    beats = 1.1 * time_s + 0.3 * np.sin(2 * np.pi * 0.1 * time_s)
    return 200 * np.exp(-(((beats % 1 - 0.3) / 0.13) ** 2))


ARTEFACTS = {
    "pulse of 200 uV": _pulse_uv,
    "0.75 Hz at 100 uV": lambda t: 100 * np.sin(2 * np.pi * 0.75 * t),
    "sway of 60 uV RMS": lambda t: 60 * _band(t, 0.3, 1, 4),
}
# Training has power laws. It has none of the others' processes, though some have like spectra.
NOISES = {
    "1/f to 1/f³": lambda t, seed: _power_law(t, 1 + seed % 3, seed),
    "autoregressive": lambda t, seed: lfilter([1], np.poly([0.95, 0.5]), _white(t, seed)),
    "telegraph": lambda t, seed: np.cumsum(_white(t, seed) > 1.9) % 2 + 0.1 * _power_law(t, 1),
    "heavy-tailed walk": lambda t, seed: lfilter(
        [1], [1, -0.99], np.random.default_rng(seed).standard_t(3, len(t))
    ),
    "breathing belt": lambda t, seed: (
        5 * np.abs(np.sin(np.pi * (0.2 + 0.03 * seed) * t)) ** 3 + _power_law(t, 1.5, seed)
    ),
    "breath that waxes and wanes": lambda t, seed: (
        4 * np.sin(2 * np.pi * 0.3 * t) * np.sin(np.pi * t / 60) ** 2 + _power_law(t, 1, seed)
    ),
}


def no_brain(noise, before):
    """Noise of four sizes, each alone and then after the real signal of `before`."""
    time_s = np.arange(_NOISE_EPOCHS * EPOCH_S * before.rate_hz) / before.rate_hz
    cases = []
    for seed, rms_uv in enumerate((5, 15, 40, 100)):
        samples = noise(time_s, seed)
        leads_uv = (samples - samples.mean())[None] * rms_uv / samples.std()
        alone = replace(before, leads_uv=leads_uv, stages=np.full(_NOISE_EPOCHS, Stage.UNSCORED))
        leads_uv = np.hstack([before.leads_uv, leads_uv])
        stages = np.concatenate([before.stages, alone.stages])
        cases += [alone, replace(before, leads_uv=leads_uv, stages=stages)]
    return cases


def with_artefact(case, artefact):
    """The artefact is on the EEG alone, so that no other lead gives it away."""
    return plus(case, lambda time_s: np.outer(np.arange(len(case.leads_uv)) == 0, artefact(time_s)))
