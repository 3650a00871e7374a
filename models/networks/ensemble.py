"""The three members side by side. They share the spectrogram and no weights."""

import torch
from torch import Tensor, nn

from models.networks.deepsleepnet import DeepSleepNetEncoder
from models.networks.features import FeatureEncoder
from models.networks.heads import BidirectionalHead, CausalHead
from models.networks.seqsleepnet import SeqSleepNetEncoder
from models.networks.sizes import Sizes
from models.networks.spectrogram import Spectrogram
from streamer.scoring.bundle import Member
from streamer.signal.inputs import CHIN, EEG, EOG

MEMBERS = (
    Member("seqsleepnet", whole_night=False),
    Member("deepsleepnet", whole_night=False),
    Member("night_lstm", whole_night=True),
)


def scorable(present: Tensor) -> Tensor:
    """1 for an epoch with EEG or EOG, along a last axis of one."""
    return present[..., :CHIN].amax(dim=-1, keepdim=True)


class Encoders(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.spectrogram = Spectrogram()
        self.seq = SeqSleepNetEncoder(sizes)
        self.deep = DeepSleepNetEncoder(sizes)
        self.night = FeatureEncoder()

    def forward(
        self, signals_uv: Tensor, tone: Tensor, present: Tensor, *, in_bfloat16: bool = False
    ) -> tuple[list[Tensor], Tensor]:
        """Each member's vector for each epoch, and the named features."""
        # An EOG carries EEG too, so without an EEG it also takes the path that has learned most.
        eeg_uv, eog_uv = signals_uv.unbind(dim=1)
        signals_uv = torch.stack([eeg_uv + eog_uv * (1 - present[:, EEG, None]), eog_uv], dim=1)
        filled = torch.cat([scorable(present), present[:, EOG, None]], dim=1)
        power = self.spectrogram(signals_uv)
        measures, named = self.night(power, filled, tone, present)
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
            seq = self.seq(power, filled, tone, present)
            deep = self.deep(signals_uv, filled, tone, present)
        return [seq.float(), deep.float(), measures], named


class Ensemble(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.encoders = encoders = Encoders(sizes)
        hidden = (4 * sizes.night_units, 2 * sizes.night_units)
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
        self.state_sizes = [head.state_size for head in causal]
        self.context_width = max(head.width for head in causal)
        self._padding = [self.context_width - head.width for head in causal]

    def initial_state(self, nights: int = 1) -> Tensor:
        return next(self.parameters()).new_zeros(1, nights, sum(self.state_sizes))

    def step(
        self, vectors: list[Tensor], scored: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Every causal head. Log probabilities and context are epochs x nights x members x ..."""
        heads = zip(self.causal, vectors, state.split(self.state_sizes, dim=2), strict=True)
        outputs = (head(vector, scored, own) for head, vector, own in heads)
        logs, contexts, states = zip(*outputs, strict=True)
        padded = [
            nn.functional.pad(context, (0, missing)) if missing else context
            for context, missing in zip(contexts, self._padding, strict=True)
        ]
        return torch.stack(logs, dim=2), torch.stack(padded, dim=2), torch.cat(states, dim=2)

    def forward(
        self, signals_uv: Tensor, tone: Tensor, present: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Consecutive epochs of one night: the bundle's causal graph."""
        vectors, named = self.encoders(signals_uv, tone, present)
        logs, context, state = self.step(
            [vector[:, None] for vector in vectors], scorable(present)[:, None], state
        )
        return logs[:, 0], context[:, 0], named, state
