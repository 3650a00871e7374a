import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from streamer.core.errors import InputError
from streamer.scoring.bundle import MANIFEST, SHIPPED, Bundle, Fusion, fuse_views
from streamer.scoring.scorer import Scorer
from streamer.simulator import simulate_night

FRONT_END_1 = Path(__file__).with_name("front_end_1")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def test_the_shipped_bundle_is_onnx_and_json_under_ten_megabytes():
    files = list(SHIPPED.iterdir())
    assert {file.suffix for file in files} == {".onnx", ".json"}
    assert sum(file.stat().st_size for file in files) < 10e6


def test_a_model_for_another_front_end_is_refused(copy):
    manifest = json.loads((copy / MANIFEST).read_text())
    (copy / MANIFEST).write_text(json.dumps(manifest | {"front_end": 99}))
    with pytest.raises(InputError, match="front_end version 99"):
        Bundle(copy)


@pytest.mark.parametrize("name", [MANIFEST, "causal.onnx", "night_lstm.onnx"])
def test_a_cut_file_is_refused(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(InputError, match="model"):
        Bundle(copy)


def test_an_absent_provider_is_named():
    with pytest.raises(InputError, match="no 'cuda' provider, only cpu"):
        Bundle(provider="cuda")


def test_fusion_is_a_weighted_geometric_mean_at_a_temperature():
    members = np.log([[0.5, 0.125, 0.125, 0.125, 0.125], [0.2] * 5])
    assert Fusion((0.5, 0.5), 1)(members) == pytest.approx(np.array([2, 1, 1, 1, 1]) / 6)
    assert Fusion((0.5, 0.5), 0.5)(members) == pytest.approx(np.array([4, 1, 1, 1, 1]) / 8)
    with_bias = Fusion((0.5, 0.5), 1, n3_bias=np.log(3))
    assert with_bias(members) == pytest.approx(np.array([2, 1, 1, 3, 1]) / 8)


def test_a_bundle_of_the_first_release_scores_as_it_did():
    """Release 0.1.0 wrote `front_end_1/` and these results. Neither is ever written again."""
    stages = np.repeat([0, 2, 3, 4], 3)
    ours, other = (simulate_night(seed, stages=stages).samples_uv for seed in (0, 1))
    samples_uv = np.column_stack([ours, other[:, 0]])
    samples_uv[9000:15000, 0] = 0
    scorer = Scorer(["C4-M1", "E1-M2", "Chin", "O2-M1"], 100, model=FRONT_END_1)
    results = {"live": scorer.push(samples_uv), "final": scorer.final()}
    for horizon, expected in json.loads(FRONT_END_1.with_suffix(".json").read_text()).items():
        found = [epoch.probabilities for epoch in results[horizon]]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_views_are_fused_by_stage_and_an_absent_one_does_not_count():
    nothing = [np.nan, np.nan]
    views = np.array([[[0.8, 0.2], [0.8, 0.2], nothing], [[0.5, 0.5], nothing, nothing]])
    fused = fuse_views(views, np.array([[1, 0.5], [0, 0.5]]))
    assert fused[0, 0] / fused[0, 1] == pytest.approx(0.8 / np.sqrt(0.2 * 0.5))
    assert fused[1] == pytest.approx([0.8, 0.2])
    assert np.isnan(fused[2]).all()
