"""What the encoders that read raw samples are made of."""

from torch import Tensor, nn

from streamer.signal.inputs import EPOCH_SAMPLES


def shapes(signals_uv: Tensor, floor_uv: float) -> tuple[Tensor, Tensor]:
    """Each lead's shape, and its size.

    A mean of magnitudes, and a soft limit, keep one movement from flattening its epoch.
    """
    size_uv = signals_uv.abs().mean(dim=2, keepdim=True) + floor_uv
    return (signals_uv / (8 * size_uv)).tanh(), size_uv


def changes(signals_uv: Tensor) -> tuple[Tensor, Tensor]:
    """The shape and size of each sample's change, in which slow waves do not drown fast ones."""
    before_uv = nn.functional.pad(signals_uv[..., :-1], (1, 0))
    return shapes(signals_uv - 0.9 * before_uv, floor_uv=0.1)


class Strides(nn.Module):
    """Each stride's samples side by side as channels, so the convolution that follows steps by one.

    That is the same sum as a strided convolution of two channels, and several times faster.
    """

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, leads: Tensor) -> Tensor:
        rows = leads.transpose(1, 2).reshape(-1, 1, EPOCH_SAMPLES // self.stride, 2 * self.stride)
        return rows.permute(0, 3, 1, 2)


def convolution(inputs: int, outputs: int, kernel: int, pool: int) -> list[nn.Module]:
    """One layer, as a row in two dimensions, for which torch and ONNX have faster kernels."""
    filters = nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, (kernel - 1) // 2), bias=False)
    pooling = [nn.MaxPool2d((1, pool), ceil_mode=True)] if pool > 1 else []
    return [filters, *pooling, nn.BatchNorm2d(outputs), nn.ReLU()]
