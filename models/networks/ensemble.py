"""The three members side by side. They share the spectrogram and no weights."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from models.networks.deepsleepnet import DeepSleepNetEncoder
from models.networks.features import BandEncoder, NamedFeatures
from models.networks.heads import BidirectionalHead, CausalHead, against_usual
from models.networks.seqsleepnet import SeqSleepNetEncoder
from models.networks.sizes import Sizes
from models.networks.spectrogram import Spectrogram
from models.networks.waves import WaveEncoder
from streamer.scoring.bundle import Member
from streamer.signal.inputs import CHIN, EEG, EOG

MEMBERS = (
    Member("seqsleepnet", whole_night=False),
    Member("deepsleepnet", whole_night=False),
    Member("night_lstm", whole_night=True),
)


class Encoders(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.spectrogram = Spectrogram()
        self.seq = SeqSleepNetEncoder(sizes)
        self.deep = DeepSleepNetEncoder(sizes)
        self.named = NamedFeatures()
        self.night = WaveEncoder(sizes) if sizes.night_kernels else BandEncoder()
        self.widths = [1, self.seq.width, self.deep.width, self.night.width]

    def forward(
        self, signals_uv: Tensor, tone: Tensor, present: Tensor, *, in_bfloat16: bool = False
    ) -> tuple[Tensor, Tensor]:
        """For each epoch, whether it is scored and then each member's vector; and its features."""
        # An EOG carries EEG too, so without an EEG it also takes the path that has learned most.
        eeg_uv, eog_uv = signals_uv.split([1, 1], dim=1)
        signals_uv = torch.cat([eeg_uv + eog_uv * (1 - present[:, EEG, None, None]), eog_uv], dim=1)
        scored = present[:, :CHIN].amax(dim=1, keepdim=True)
        filled = torch.cat([scored, present[:, EOG, None]], dim=1)
        power = self.spectrogram(signals_uv)
        named, band_uv2 = self.named(power, tone, present)
        source = signals_uv if isinstance(self.night, WaveEncoder) else band_uv2
        measures = self.night(source, named, filled, tone, present)
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
            seq = self.seq(power, filled, tone, present)
            deep = self.deep(signals_uv, filled, tone, present)
        return torch.cat([scored, seq.float(), deep.float(), measures], dim=1), named


class Ensemble(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.encoders = encoders = Encoders(sizes)
        hidden = () if sizes.night_kernels else (4 * sizes.night_units, 2 * sizes.night_units)
        causal = [
            CausalHead(nn.GRU, encoders.seq.width, sizes.seq_units),
            CausalHead(nn.LSTM, encoders.deep.width, sizes.deep_units),
            CausalHead(nn.LSTM, encoders.night.width, sizes.night_units, hidden),
        ]
        self.causal = nn.ModuleList(causal)
        self.bidirectional = nn.ModuleList(
            BidirectionalHead(
                type(head.recurrent),
                head.width,
                head.recurrent.hidden_size,
                layers,
                member.whole_night,
            )
            for head, member, layers in zip(causal, MEMBERS, (1, sizes.deep_layers, 1), strict=True)
        )
        self.state_sizes = [sum(encoders.widths), *(head.state_size for head in causal)]
        self.context_width = max(head.width for head in causal)
        self._padding = [self.context_width - head.width for head in causal]

    def with_night_kernels(self, kernels: int) -> Ensemble:
        """A model with this one's first two members, and a new whole-night LSTM of that size."""
        model = Ensemble(replace(self.sizes, night_kernels=kernels))
        model.encoders.seq, model.encoders.deep = self.encoders.seq, self.encoders.deep
        for number in (0, 1):
            model.causal[number] = self.causal[number]
            model.bidirectional[number] = self.bidirectional[number]
        return model

    def initial_state(self, *nights: int) -> Tensor:
        """The state before the first epoch: of one night, or of so many side by side."""
        return next(self.parameters()).new_zeros(1, *nights, sum(self.state_sizes))

    def step(self, encoded: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every causal head. Log probabilities and context are epochs x ... x members x width."""
        totals, *states = state.split(self.state_sizes, dim=-1)
        unusual, totals = against_usual(encoded, totals)
        scored, *vectors = encoded.split(self.encoders.widths, dim=-1)
        _, *contrasts = unusual.split(self.encoders.widths, dim=-1)
        logs, contexts, next_state = [], [], [totals]
        for number, head in enumerate(self.causal):
            own_logs, context, parts = head(
                vectors[number], contrasts[number], scored, states[number]
            )
            missing = self._padding[number]
            logs.append(own_logs)
            contexts.append(nn.functional.pad(context, (0, missing)) if missing else context)
            next_state += parts
        return (
            torch.stack(logs, dim=-2),
            torch.stack(contexts, dim=-2),
            torch.cat(next_state, dim=-1),
        )

    def forward(
        self, signals_uv: Tensor, tone: Tensor, present: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Consecutive epochs of one night: the bundle's causal graph."""
        encoded, named = self.encoders(signals_uv, tone, present)
        logs, context, state = self.step(encoded, state)
        return logs, context, named, state
