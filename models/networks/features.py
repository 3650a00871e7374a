"""What a scorer looks for, measured from the spectrogram: the whole-night LSTM's input."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from models.networks.spectrogram import BINS_HZ, FRAMES
from streamer.signal.inputs import CHIN, EEG, EOG

FEATURE_NAMES = (
    "slow_wave_share",
    "theta_share",
    "alpha_share",
    "beta_share",
    "spindles",
    "k_complexes",
    "slow_eye_movements",
    "rapid_eye_movements",
    "chin_tone",
    "artefact",
)
_BAND_EDGES_HZ = (0.3, 1, 2, 4, 6, 8, 10, 11.5, 15.5, 20, 25, 32)
_BANDS = len(_BAND_EDGES_HZ) - 1
# Each rhythm as a range of those bands.
_RHYTHMS = {
    "slow": (0, 1),
    "delta": (0, 2),
    "sharp": (1, 3),
    "theta": (3, 5),
    "alpha": (5, 7),
    "sigma": (7, 8),
    "beta": (8, 11),
    "above_delta": (3, 11),
}
_SHARPNESS = (3, 1, 1, 1, 4, 4, 3, 3, 0.6, 3)
_SCALE = (1, 1, 1, 1, 5, 6, 3, 3, 1, 2)  # a few seconds of spindles or K-complexes are a great deal
_SOURCE = (*[EEG] * 6, EOG, EOG, CHIN, EEG)


class BandEncoder(nn.Module):
    """The named features, and the level and unrest of every band behind them, on one scale."""

    def __init__(self) -> None:
        super().__init__()
        self.width = len(FEATURE_NAMES) + 2 * 4 * _BANDS + 2 + 6 + 3
        self.normalise = nn.BatchNorm1d(self.width)

    def forward(
        self, band_uv2: Tensor, named: Tensor, filled: Tensor, tone: Tensor, present: Tensor
    ) -> Tensor:
        logs = band_uv2.log()
        typical = logs.mean(dim=2)
        level = typical.mean(dim=2, keepdim=True)
        swings = logs - typical[:, :, None]
        by_band = [
            typical - level,
            swings.abs().mean(dim=2),
            swings.amax(dim=2),
            band_uv2.mean(dim=2).log() - typical,
            level,
        ]
        leads = (torch.cat(by_band, dim=2) * filled[..., None]).flatten(1)
        chin = [tone.mean(dim=2), tone.amin(dim=2), tone.amax(dim=2)]
        return self.normalise(torch.cat([named, leads, *chin, present], dim=1))


class NamedFeatures(nn.Module):
    """For each feature, the share of two-second frames in which its sign stands over its foil."""

    bands: Tensor
    sums: Tensor
    contrasts: Tensor

    def __init__(self) -> None:
        super().__init__()
        bands = [BINS_HZ.ge(low) & BINS_HZ.lt(high) for low, high in pairwise(_BAND_EDGES_HZ)]
        self.register_buffer("bands", torch.stack(bands, dim=1) * BINS_HZ[1], persistent=False)
        self.register_buffer("sums", _signs_and_foils(), persistent=False)
        sharpness = torch.tensor(_SHARPNESS).diag()
        self.register_buffer("contrasts", torch.cat([sharpness, -sharpness]), persistent=False)

    def forward(self, power: Tensor, tone: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The features, each from 0 to 1, and the power in each band of each frame."""
        band_uv2 = power @ self.bands + 0.01
        # Eye movements are judged against the EEG, so an EOG that stands in for it would hide them.
        own_uv2 = band_uv2 * present[:, :CHIN, None, None] + 1e-7
        frames = own_uv2.transpose(1, 2).reshape(-1, FRAMES, 2 * _BANDS)
        delta = frames[..., slice(*_RHYTHMS["delta"])].sum(dim=2, keepdim=True)
        usual_delta = delta.log().mean(dim=1, keepdim=True).exp()
        chin = (3 * tone[:, 0, 1:, None].clamp(max=4)).exp()
        sums = torch.cat([frames, chin], dim=2) @ self.sums[:-2]
        sums = sums + (usual_delta * self.sums[-2] + self.sums[-1])
        shares = (sums.log() @ self.contrasts).sigmoid().mean(dim=1)
        return (shares * shares.new_tensor(_SCALE)).clamp(max=1) * present[:, _SOURCE], band_uv2


def _signs_and_foils() -> Tensor:
    """Each feature's sign, then each one's foil, as a weighted sum of what a frame holds."""
    *bands, chin, usual_delta, one = torch.eye(2 * _BANDS + 3)
    eeg, eog = (
        {name: lead[first:stop].sum(dim=0) for name, (first, stop) in _RHYTHMS.items()}
        for lead in torch.stack(bands).split(_BANDS)
    )
    signs, foils = zip(
        (eeg["delta"], 500 * one),  # about 75 uV
        (eeg["theta"], eeg["above_delta"] - eeg["theta"]),
        (eeg["alpha"], eeg["above_delta"] - eeg["alpha"]),
        (eeg["beta"], eeg["above_delta"] - eeg["beta"]),
        (eeg["sigma"], 0.7 * (eeg["above_delta"] - eeg["sigma"])),
        (eeg["delta"], 6 * usual_delta + 200 * one),
        (eog["slow"], 2 * eeg["slow"] + 6 * eog["sharp"] + 100 * one),
        (eog["sharp"], 2 * eeg["sharp"] + 100 * one),
        (chin, 8 * one),
        (eeg["beta"] + eog["beta"] + eeg["delta"] / 100, 200 * one),
        strict=True,
    )
    return torch.stack([*signs, *foils], dim=1)
