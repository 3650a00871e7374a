import torch
from torch import nn

from models.networks.deepsleepnet import DeepSleepNetEncoder
from models.networks.ensemble import Ensemble
from models.networks.heads import against_usual
from models.networks.sizes import Sizes


def test_the_causal_heads_read_a_long_night_alike_whole_and_in_pieces():
    torch.manual_seed(0)
    model = Ensemble(Sizes(8, 8, 1, 8, 8, 8, 8, 8, 1, 8)).eval()
    encoded = torch.randn(2880, sum(model.encoders.widths)) + 3
    encoded[:, 0] = torch.rand(2880) > 0.1
    state = model.initial_state()
    whole, pieces = model.step(encoded, state)[0], []
    for piece in encoded.split(7):
        logs, _, state = model.step(piece, state)
        pieces.append(logs)
    torch.testing.assert_close(torch.cat(pieces), whole, atol=1e-4, rtol=0)


def test_a_new_whole_night_member_leaves_the_other_two_as_they_were():
    start = Ensemble(Sizes(night_kernels=0)).eval()
    renewed = start.with_night_kernels(12).eval()
    inputs = 20 * torch.randn(4, 2, 3000), torch.zeros(4, 2, 30), torch.ones(4, 3)
    before, after = (model(*inputs, model.initial_state())[0] for model in (start, renewed))
    torch.testing.assert_close(after[:, :2], before[:, :2])
    assert not torch.allclose(after[:, 2], before[:, 2])
    assert renewed.sizes == Sizes(night_kernels=12)


def test_unscored_epochs_do_not_move_the_sleepers_mean():
    unscored = torch.tensor([0.0, 9, 9]).expand(5, 3)
    assert not against_usual(unscored, torch.zeros(1, 3))[1].any()


def test_strides_side_by_side_are_a_strided_convolution():
    strides, convolution, *_ = DeepSleepNetEncoder(Sizes()).coarse
    shapes = torch.randn(3, 2, 3000)
    kernels = convolution.weight.reshape(-1, 50, 2, 8).permute(0, 2, 3, 1).flatten(2)
    expected = nn.functional.conv1d(shapes, kernels, stride=50, padding=150)
    torch.testing.assert_close(convolution(strides(shapes))[:, :, 0], expected, atol=1e-4, rtol=0)
