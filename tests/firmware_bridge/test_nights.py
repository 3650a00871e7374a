"""Real sleep from a bare amplifier, through the bridge, LSL and `run`, to MQTT."""

import edfio
import numpy as np
import pytest

from streamer import Scorer, score_file
from streamer.core.stages import EPOCH_S
from tests.support.bridge import through_cyton, through_growing_file

EPOCHS = 120


@pytest.fixture(scope="module")
def night(data, tmp_path_factory):
    """An hour from just before sleep, and its scoring as a file."""
    with pytest.warns(UserWarning, match="Incomplete data record"):
        edf = edfio.read_edf(data / "validation" / "SC4001E0-PSG.edf")
    edf.slice_between_seconds(1010 * EPOCH_S, (1010 + EPOCHS) * EPOCH_S)
    path = tmp_path_factory.mktemp("night") / "night.edf"
    edf.write(path)
    return path


def test_a_growing_file_gives_the_stages_of_score(night, tmp_path, mosquitto):
    record = score_file(night)
    delivery = through_growing_file(night, tmp_path, mosquitto)
    assert delivery.live == [epoch.stage for epoch in record.live]
    assert delivery.final == [epoch.stage for epoch in record.final]
    assert delivery.published.items() <= dict(enumerate(delivery.live)).items()
    assert delivery.published.keys() >= set(range(2, EPOCHS))  # the backlog may be too old


def wired_stages(night, lost):
    """The live stages of clean samples. The model remembers, so it must miss the same epochs."""
    eeg, _, eog, *_ = edfio.read_edf(night).signals
    epochs_uv = np.column_stack([eeg.data, eog.data]).reshape(EPOCHS, -1, 2)
    epochs_uv[lost] = np.nan
    scorer = Scorer(["Fpz-Cz", "EOG"], eeg.sampling_frequency, unit="uV")
    return np.array([epoch.stage for epoch in scorer.push(np.concatenate(epochs_uv))])


def test_a_cyton_with_damaged_bytes_and_outages_keeps_the_night_in_place(
    night, tmp_path, mosquitto
):
    lost = [EPOCHS // 3, 2 * EPOCHS // 3]
    expected = wired_stages(night, lost)
    delivery = through_cyton(night, {0: "Fpz-Cz", 2: "EOG"}, tmp_path, mosquitto, faults=True)
    assert delivery.published == dict(enumerate(delivery.live))
    np.testing.assert_allclose(delivery.marked_outages, delivery.outages, atol=1)
    assert len(delivery.gaps) > EPOCHS / 2  # the broken packets
    stages = np.array(delivery.live)
    unscored = stages == "?"
    assert np.flatnonzero(unscored).tolist() == lost
    assert np.mean(stages[~unscored] == expected[~unscored]) >= 0.98
