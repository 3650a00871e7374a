"""DeepSleepNet's epoch encoder: a fine and a coarse convolutional branch on the raw samples."""

import torch
from torch import Tensor, nn

from models.networks.convolutions import Strides, changes, convolution, shapes
from models.networks.sizes import Sizes


class DeepSleepNetEncoder(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.fine = _branch(sizes, kernel=54, stride=6, pool=8, later_kernel=8, last_pool=4)
        self.coarse = _branch(sizes, kernel=400, stride=50, pool=4, later_kernel=6, last_pool=2)
        self.width = 2 * sizes.later_kernels + 2 + 4 + 3  # then sizes, tone and the mask

    def forward(self, signals_uv: Tensor, filled: Tensor, tone: Tensor, present: Tensor) -> Tensor:
        # The branches see shapes; size goes round them.
        slow, size_uv = shapes(signals_uv, floor_uv=0.5)
        fast, _ = changes(signals_uv)
        # Published, the branches' outputs are laid end to end. Their mean over time is smaller.
        parts = [
            self.fine(fast).mean(dim=(2, 3)),
            self.coarse(slow).mean(dim=(2, 3)),
            (size_uv[..., 0] / 15).log() * filled,
            tone.mean(dim=2),
            tone.amin(dim=2),
            present,
        ]
        return torch.cat(parts, dim=1)


def _branch(
    sizes: Sizes, kernel: int, stride: int, pool: int, later_kernel: int, last_pool: int
) -> nn.Sequential:
    return nn.Sequential(
        Strides(stride),
        *convolution(2 * stride, sizes.first_kernels, kernel // stride, pool),
        *convolution(sizes.first_kernels, sizes.later_kernels, later_kernel, 1),
        *convolution(sizes.later_kernels, sizes.later_kernels, later_kernel, 1),
        *convolution(sizes.later_kernels, sizes.later_kernels, later_kernel, last_pool),
    )
