"""SeqSleepNet's epoch encoder: a learned filterbank, a bidirectional GRU and attention."""

import torch
from torch import Tensor, nn

from models.networks.sizes import Sizes
from models.networks.spectrogram import BINS_HZ, FRAMES


class SeqSleepNetEncoder(nn.Module):
    triangles: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        centres = torch.linspace(0, 1, sizes.filters) ** 1.3 * (len(BINS_HZ) - 1)
        widths = torch.gradient(centres)[0].clamp(min=1)
        distances = (torch.arange(len(BINS_HZ))[:, None] - centres).abs() / widths
        self.register_buffer("triangles", (1 - distances).clamp(min=0), persistent=False)
        self.filterbank = nn.Parameter(torch.zeros(2, *self.triangles.shape))
        frame_width = 2 * sizes.filters + 2 + 3  # both leads' filters, tone, and the mask
        self.normalise = nn.BatchNorm1d(frame_width)
        self.frames = nn.GRU(frame_width, sizes.frame_units, sizes.frame_layers, bidirectional=True)
        self.width = 2 * sizes.frame_units
        self.attention = nn.Sequential(
            nn.Linear(self.width, sizes.attention_units),
            nn.Tanh(),
            nn.Linear(sizes.attention_units, 1, bias=False),
        )

    def forward(self, power: Tensor, filled: Tensor, tone: Tensor, present: Tensor) -> Tensor:
        weights = self.filterbank.sigmoid() * self.triangles
        bands = (power + 0.003).log() @ (weights / weights.sum(dim=1, keepdim=True))
        bands = bands * filled[..., None, None]
        # Each band against the lead's own level, which an amplifier's gain does not move.
        bands = bands - 0.8 * bands.mean(dim=(2, 3), keepdim=True)
        image = [
            bands.transpose(2, 3).flatten(1, 2),
            tone[..., 1:],
            present[..., None].expand(-1, -1, FRAMES),
        ]
        outputs, _ = self.frames(self.normalise(torch.cat(image, dim=1)).permute(2, 0, 1))
        return (self.attention(outputs).softmax(dim=0) * outputs).sum(dim=0)
