"""Signal that comes from no head is left unscored."""

import numpy as np
import pytest

from streamer import Scorer
from streamer.signal.front_end import FrontEnd
from streamer.simulator import simulate_night
from tests.support.leads import front_end_of, living

EPOCH = 3000


def coloured_uv(exponent, rms_uv, epochs, seed=0):
    hz = np.fft.rfftfreq(epochs * EPOCH, 0.01).clip(0.3)
    white = np.random.default_rng(seed).normal(size=epochs * EPOCH)
    samples = np.fft.irfft(np.fft.rfft(white) * hz ** (-exponent / 2))
    return samples * rms_uv / samples.std()


def deep_sleep_uv(epochs):
    return simulate_night(2, stages=np.full(epochs, 3)).samples_uv[:, 0]


@pytest.mark.parametrize("exponent", [1, 2, 3])
@pytest.mark.parametrize("rms_uv", [10, 100])
def test_coloured_noise_is_unscored_at_every_horizon(exponent, rms_uv):
    scorer = Scorer(["C4-M1", "E1-M2"], 100, unit="uV")
    samples_uv = np.column_stack([coloured_uv(exponent, rms_uv, 20, seed) for seed in (0, 1)])
    live = scorer.push(samples_uv[: -EPOCH // 2])
    for epoch in (*live[2:], *scorer.final()[2:], scorer.revised(5), scorer.provisional()):
        assert (epoch.stage, epoch.probabilities) == ("?", None)
    assert "C4-M1 shows no brain activity" in live[-1].reason


def test_scoring_stops_when_the_headband_comes_off_and_goes_on_when_it_is_back():
    sleep_uv = deep_sleep_uv(20)
    parts = [sleep_uv[: 10 * EPOCH], coloured_uv(2, 30, 10), sleep_uv[10 * EPOCH :]]
    is_scored = [epoch.stage != "?" for epoch in Scorer(["C4-M1"], 100).push(np.concatenate(parts))]
    assert all(is_scored[:10])
    assert not any(is_scored[13:20])
    assert all(is_scored[22:])


def test_a_lead_without_a_brain_gives_way_to_a_spare():
    samples_uv = np.column_stack([coloured_uv(2, 30, 8), deep_sleep_uv(8)])
    last = Scorer(["C4-M1", "C3-M2"], 100).push(samples_uv)[-1]
    assert last.eeg == "C3-M2"
    assert last.reason == "C4-M1 shows no brain activity, using C3-M2"


def leads_used(eeg_log_odds, other_log_odds, other="E1-M2"):
    """The EEG and the EOG of each epoch, under a brain check that gives these answers."""
    count = len(eeg_log_odds)
    signals = {"C4-M1": living(count, 100, seed=0), other: living(count, 100, seed=1)}
    montage = front_end_of(signals, 100)[0].montage
    front_end = FrontEnd(montage, lambda _: np.float32([*eeg_log_odds, *other_log_odds]))
    windows = {n: np.float32(each).reshape(count, EPOCH) for n, each in enumerate(signals.values())}
    return [(epoch.eeg, epoch.eog) for epoch in front_end.prepare(windows).epochs]


@pytest.mark.parametrize(("other", "eog"), [("E1-M2", "E1-M2"), ("C3-M2", None)])
def test_a_doubtful_lead_is_not_scored_on_its_past_once_the_eeg_shows_no_brain(other, eog):
    used = leads_used([5, 5, -9, -9, -9, -9], [5, 5, -3, -3, -3, -3], other)
    assert used == [("C4-M1", eog)] * 3 + [(None, None)] * 3


def test_an_eog_that_shows_a_brain_goes_on_alone_and_outlasts_an_odd_epoch():
    used = leads_used([5, 5, -9, -9, -9, -9, -9], [5, 5, 5, 2, 2, -9, 2])
    assert used[3:] == [(None, "E1-M2")] * 4
