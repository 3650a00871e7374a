"""How large the networks are."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    filters: int = 32  # SeqSleepNet's filterbank, for each lead
    frame_units: int = 48  # its GRU within an epoch, each way
    frame_layers: int = 1
    attention_units: int = 32
    first_kernels: int = 32  # DeepSleepNet's first convolution
    later_kernels: int = 48
    seq_units: int = 48  # each member's recurrent layers across epochs, each way
    deep_units: int = 48
    deep_layers: int = 1
    night_units: int = 48
    window_epochs: int = 20  # Phan's L
    night_kernels: int = 48  # the whole-night LSTM's convolutions; with 0 it reads band levels


PRESETS = {
    "shipped": Sizes(),
    "published": Sizes(
        frame_units=64,
        frame_layers=2,
        attention_units=64,
        first_kernels=64,
        later_kernels=128,
        seq_units=64,
        deep_units=512,
        deep_layers=2,
        night_units=128,
        night_kernels=96,
    ),
}
