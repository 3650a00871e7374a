import torch
from torch import nn

from models.networks.deepsleepnet import DeepSleepNetEncoder
from models.networks.heads import CausalHead
from models.networks.sizes import Sizes


def test_a_causal_head_reads_a_long_night_alike_whole_and_in_pieces():
    torch.manual_seed(0)
    head = CausalHead(nn.LSTM, 6, 8).eval()
    vectors, scored = torch.randn(2880, 1, 6) + 3, (torch.rand(2880, 1, 1) > 0.1).float()
    state = torch.zeros(1, 1, head.state_size)
    whole, pieces = head(vectors, scored, state)[0], []
    for piece in zip(vectors.split(7), scored.split(7), strict=True):
        logs, _, state = head(*piece, state)
        pieces.append(logs)
    torch.testing.assert_close(torch.cat(pieces), whole, atol=1e-4, rtol=0)


def test_unscored_epochs_do_not_move_the_sleepers_mean():
    head = CausalHead(nn.GRU, 6, 8)
    state = head(torch.full((5, 1, 6), 9.0), torch.zeros(5, 1, 1), torch.zeros(1, 1, 15))[2]
    assert not state[..., :7].any()


def test_strides_side_by_side_are_a_strided_convolution():
    strides, convolution, *_ = DeepSleepNetEncoder(Sizes()).coarse
    shapes = torch.randn(3, 2, 3000)
    kernels = convolution.weight.reshape(-1, 50, 2, 8).permute(0, 2, 3, 1).flatten(2)
    expected = nn.functional.conv1d(shapes, kernels, stride=50, padding=150)
    torch.testing.assert_close(convolution(strides(shapes))[:, :, 0], expected, atol=1e-4, rtol=0)
