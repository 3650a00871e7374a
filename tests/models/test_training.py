import numpy as np
import pytest
import torch

from models import training
from models.augment import augment
from models.batches import Shape
from models.calibration import fit_fusion
from models.data.nights import TrainingNight, model_input
from models.networks.ensemble import Ensemble
from models.networks.sizes import Sizes
from models.training import TrainingPhase, cross_entropy, train
from streamer.simulator import simulate_night


@pytest.fixture(scope="module")
def nights():
    night = simulate_night(0, stages=np.repeat([0, 3, 4], 20))
    epochs_uv = night.samples_uv.reshape(60, 3000, 3).transpose(0, 2, 1)
    return [
        TrainingNight(model_input(epochs_uv[:, :2], np.zeros((60, 30))), np.eye(5)[night.stages])
    ]


def trained(nights, steps, checkpoint, report):
    torch.manual_seed(0)
    model = Ensemble(Sizes(8, 8, 1, 8, 8, 8, 8, 8, 1, 8))
    phases = [
        TrainingPhase(steps, (Shape(2, 40),), 0.02, True),
        TrainingPhase(9, (Shape(1, 80), Shape(2, 20)), 0.001, False),
    ]
    train(model, nights, phases, 0, checkpoint, report)
    return model.state_dict()


def test_training_lowers_the_loss(nights, tmp_path):
    losses = []
    trained(nights, 80, tmp_path / "checkpoint.pt", lambda _, loss: losses.append(loss))
    assert np.median(losses[-5:]) < 0.6 * losses[0]


@pytest.mark.parametrize("encoder_steps", [14, 5])
def test_an_interrupted_run_resumes_to_the_same_weights(
    nights, tmp_path, monkeypatch, encoder_steps
):
    def interrupt(step, _):
        if step > 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_CHECKPOINT_EVERY_S", 0)
    straight = trained(nights, encoder_steps, tmp_path / "straight.pt", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        trained(nights, encoder_steps, tmp_path / "resumed.pt", interrupt)
    steps = []
    resumed = trained(
        nights, encoder_steps, tmp_path / "resumed.pt", lambda step, _: steps.append(step)
    )
    assert steps[0] == 11
    torch.testing.assert_close(resumed, straight)


def test_augmentation_zeroes_what_it_drops_and_invents_no_lead():
    torch.manual_seed(0)
    present = torch.tensor([0.0, 1, 1]).expand(200, 4, 3)
    signals_uv, tone, kept = augment(
        torch.randn(200, 4, 2, 3000), torch.ones(200, 4, 2, 30), present
    )
    assert torch.equal(signals_uv.any(dim=3), kept[..., :2].bool())
    assert torch.equal(tone[..., 0, 0], kept[..., 2])
    assert not kept[..., 0].any()
    assert kept[..., 1].mean() > 0.9


def test_calibration_finds_the_temperature_of_overconfident_members():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 500)
    fusion = fit_fusion(np.stack([2 * np.log(truth)] * 3, axis=1), truth)
    assert fusion.temperature == pytest.approx(2, abs=0.02)
    assert fusion.n3_bias == pytest.approx(0, abs=0.01)


def test_calibration_corrects_members_that_say_n3_too_seldom():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 500)
    members = np.stack([np.log(truth * [1, 1, 1, 0.6, 1])] * 3, axis=1)
    assert fit_fusion(members, truth)(members) == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ([0, 0, 1, 0, 0], -np.log(0.3)),
        ([0.5, 0.5, 0, 0, 0], -np.log(0.1 * 0.2) / 2),
        ([0, 1, 1, 1, 0], -np.log(0.2 + 0.3 + 0.15)),
    ],
)
def test_a_label_is_one_stage_a_share_of_votes_or_any_of_several(label, expected):
    logs = torch.tensor([0.1, 0.2, 0.3, 0.15, 0.25]).log().expand(3, 2, 5)
    loss = cross_entropy(logs, torch.tensor([label, [0.0] * 5]))
    assert loss.item() == pytest.approx(expected)
