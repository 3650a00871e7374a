"""DeepSleepNet's epoch encoder: a fine and a coarse convolutional branch on the raw samples."""

import torch
from torch import Tensor, nn

from models.networks.sizes import Sizes
from streamer.signal.inputs import EPOCH_SAMPLES


class DeepSleepNetEncoder(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.fine = _branch(sizes, kernel=54, stride=6, pool=8, later_kernel=8, last_pool=4)
        self.coarse = _branch(sizes, kernel=400, stride=50, pool=4, later_kernel=6, last_pool=2)
        self.width = 2 * sizes.later_kernels + 2 + 4 + 3  # then sizes, tone and the mask

    def forward(self, signals_uv: Tensor, filled: Tensor, tone: Tensor, present: Tensor) -> Tensor:
        # The branches see shapes; size goes round them. Slow waves would drown what the fine one
        # looks for, so it reads each sample's change.
        shapes, size_uv = _shapes(signals_uv, floor_uv=0.5)
        before_uv = nn.functional.pad(signals_uv[..., :-1], (1, 0))
        changes, _ = _shapes(signals_uv - 0.9 * before_uv, floor_uv=0.1)
        # Published, the branches' outputs are laid end to end. Their mean over time is smaller.
        parts = [
            self.fine(changes).mean(dim=(2, 3)),
            self.coarse(shapes).mean(dim=(2, 3)),
            (size_uv[..., 0] / 15).log() * filled,
            tone.mean(dim=2),
            tone.amin(dim=2),
            present,
        ]
        return torch.cat(parts, dim=1)


def _shapes(signals_uv: Tensor, floor_uv: float) -> tuple[Tensor, Tensor]:
    """A mean of magnitudes, and a soft limit, keep one movement from flattening its epoch."""
    size_uv = signals_uv.abs().mean(dim=2, keepdim=True) + floor_uv
    return (signals_uv / (8 * size_uv)).tanh(), size_uv


class _Strides(nn.Module):
    """Each stride's samples side by side as channels, so the convolution that follows steps by one.

    That is the same sum as a strided convolution of two channels, and several times faster.
    """

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, shapes: Tensor) -> Tensor:
        rows = shapes.transpose(1, 2).reshape(-1, 1, EPOCH_SAMPLES // self.stride, 2 * self.stride)
        return rows.permute(0, 3, 1, 2)


def _branch(
    sizes: Sizes, kernel: int, stride: int, pool: int, later_kernel: int, last_pool: int
) -> nn.Sequential:
    """Convolutions of one row in two dimensions, for which torch and ONNX have faster kernels."""

    def layer(inputs: int, outputs: int, kernel: int, pool: int) -> list[nn.Module]:
        padding = (0, (kernel - 1) // 2)
        convolution = nn.Conv2d(inputs, outputs, (1, kernel), padding=padding, bias=False)
        pooling = [nn.MaxPool2d((1, pool), ceil_mode=True)] if pool > 1 else []
        return [convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(
        _Strides(stride),
        *layer(2 * stride, sizes.first_kernels, kernel // stride, pool),
        *layer(sizes.first_kernels, sizes.later_kernels, later_kernel, 1),
        *layer(sizes.later_kernels, sizes.later_kernels, later_kernel, 1),
        *layer(sizes.later_kernels, sizes.later_kernels, later_kernel, last_pool),
    )
