"""The whole-night LSTM's epoch encoder: a narrow, deep stack of convolutions on the samples."""

import torch
from torch import Tensor, nn

from models.networks.convolutions import Strides, changes, convolution
from models.networks.features import FEATURE_NAMES
from models.networks.sizes import Sizes

_STRIDE = 5


class WaveEncoder(nn.Module):
    """What the convolutions find in an epoch, beside its named features.

    Each layer sees about twice as long as the one before, from a third of a second to ten.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        first, second, middle, last = (sizes.night_kernels * n // 6 for n in (3, 5, 6, 8))
        self.layers = nn.Sequential(
            Strides(_STRIDE),
            *convolution(2 * _STRIDE, first, kernel=7, pool=3),
            *convolution(first, second, kernel=5, pool=2),
            *convolution(second, middle, kernel=5, pool=2),
            *convolution(middle, middle, kernel=5, pool=2),
            *convolution(middle, last, kernel=5, pool=1),
        )
        # Built nights' spectra are drawn, so a model must not lean on measures of them.
        self.doubt = nn.Dropout(0.5)
        self.width = last + len(FEATURE_NAMES) + 2 + 4 + 3  # then sizes, tone and the mask

    def forward(
        self, signals_uv: Tensor, named: Tensor, filled: Tensor, tone: Tensor, present: Tensor
    ) -> Tensor:
        shapes, size_uv = changes(signals_uv)
        parts = [
            self.layers(shapes).mean(dim=(2, 3)),
            self.doubt(named),
            (size_uv[..., 0] / 4).log() * filled,
            tone.mean(dim=2),
            tone.amin(dim=2),
            present,
        ]
        return torch.cat(parts, dim=1)
