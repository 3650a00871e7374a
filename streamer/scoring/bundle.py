"""A model bundle: ONNX graphs and a JSON manifest. Nothing in it is unpickled."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamer.core.errors import InputError
from streamer.core.stages import Stage
from streamer.signal.inputs import FRONT_END_VERSION, ModelInput
from streamer.signal.leads import Region
from streamer.signal.montage import Montage

if TYPE_CHECKING:
    from streamer.signal.front_end import FrontEnd

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"
MANIFEST = "manifest.json"
CAUSAL_GRAPH = "causal.onnx"
BRAIN_CHECK_GRAPH = "brain_check.onnx"
HORIZONS = ("live", "revised", "final")
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
}
_MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Member:
    name: str
    whole_night: bool  # its final horizon reads the night at once, not in windows


@dataclass(frozen=True)
class Fusion:
    """How one horizon combines the members' log probabilities."""

    weights: tuple[float, ...]
    temperature: float
    n3_bias: float = 0  # added to N3's log odds: scorers differ in where N3 begins

    def __call__(self, log_probabilities: NDArray) -> NDArray[np.float64]:
        """From ... x members x stages to calibrated probabilities."""
        logits = np.array(self.weights) @ log_probabilities / self.temperature
        logits[..., Stage.N3] += self.n3_bias
        return _softmax(logits)


def fuse_views(probabilities: NDArray, weights: NDArray) -> NDArray[np.float64]:
    """From views x epochs x stages to epochs x stages: a weighted geometric mean over the views.

    `weights` is views x stages, since each region shows some stages better than others. A view
    without signal is NaN and does not count, so one lead alone gives its own probabilities.
    """
    counted = weights[:, None] * ~np.isnan(probabilities)
    logs = np.log(np.fmax(probabilities, _MIN_PROBABILITY))
    with np.errstate(invalid="ignore"):
        return _softmax((counted * logs).sum(axis=0) / counted.sum(axis=0))


def _softmax(logits: NDArray) -> NDArray[np.float64]:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class CausalOutput:
    log_probabilities: NDArray[np.float32]  # epochs x members x stages
    context: NDArray[np.float32]  # epochs x members x width: what bidirectional heads read
    features: NDArray[np.float32]  # epochs x feature_names
    state: NDArray[np.float32]


def available_providers() -> list[str]:
    """The keys of PROVIDERS that this build of onnxruntime has."""
    built = load_onnxruntime().get_available_providers()
    return [name for name, provider in PROVIDERS.items() if provider in built]


class Bundle:
    """A loaded model. It holds no state of a night, so nights and threads can share it."""

    def __init__(self, folder: str | Path | None = None, provider: str = "cpu") -> None:
        folder = SHIPPED if folder is None else Path(folder)
        if provider not in available_providers():
            raise InputError(
                f"This onnxruntime has no {provider!r} provider, only "
                f"{', '.join(available_providers())}. Choose one of those, or install "
                "an onnxruntime-gpu wheel made for this machine."
            )
        try:
            text = (folder / MANIFEST).read_bytes()
            self._read_manifest(json.loads(text), folder)
            names = [CAUSAL_GRAPH, *(f"{member.name}.onnx" for member in self.members)]
            names += [BRAIN_CHECK_GRAPH] if self._is_extended else []
            graphs = [(folder / name).read_bytes() for name in names]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder} is not a model bundle ({error}). "
                "Pass --model a folder written by hypnostream-train."
            ) from error
        self.sha256 = hashlib.sha256(b"".join([text, *graphs])).hexdigest()
        self._causal, *others = (
            _session(graph, provider, folder / name)
            for graph, name in zip(graphs, names, strict=True)
        )
        self._bidirectional, self._brain_check = others[: len(self.members)], others[-1]

    def _read_manifest(self, manifest: dict[str, Any], folder: Path) -> None:
        for key, newest in (("format", FORMAT_VERSION), ("front_end", FRONT_END_VERSION)):
            if manifest[key] not in range(1, newest + 1):
                raise InputError(
                    f"The model in {folder} has {key} version {manifest[key]}; this release reads "
                    f"up to {newest}. Use the release that trained it, or train it again."
                )
        self.name = str(manifest["name"])
        self.members = tuple(Member(**member) for member in manifest["members"])
        self.window_epochs = int(manifest["window_epochs"])
        self.window_step = int(manifest.get("window_step", 1))  # between the final windows
        self.feature_names: Sequence[str] = tuple(manifest["features"])
        self.initial_state = np.zeros(manifest["state_shape"], np.float32)
        self.fusion = {
            horizon: Fusion(
                tuple(fusion["weights"]), fusion["temperature"], fusion.get("n3_bias", 0)
            )
            for horizon in HORIZONS
            for fusion in [manifest["fusion"][horizon]]
        }
        self._is_extended = manifest["front_end"] >= 2
        self.region_weights: Mapping[Region, tuple[float, ...]] = {
            region: tuple(manifest["region_weights"][region])
            for region in (Region if self._is_extended else ())
        }

    def front_end(self, montage: Montage) -> FrontEnd:
        """A new night's front end, of the version that this model was made for."""
        from streamer.signal.front_end import FrontEnd  # `score` imports it while the model loads

        if self._is_extended:
            return FrontEnd(montage, self.brain_check, extended=True)
        return FrontEnd(montage)

    def brain_check(self, signal_uv: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each epoch's log odds of being a brain's, from epochs x samples of one lead each."""
        return self._brain_check.run(None, {"signal_uv": signal_uv})[0]

    def causal(self, inputs: ModelInput, state: NDArray[np.float32]) -> CausalOutput:
        """Encode consecutive epochs and step every causal head through them."""
        feed = {
            "signals_uv": inputs.signals_uv,
            "tone": inputs.tone,
            "present": inputs.present.astype(np.float32),
            "state": state,
        }
        return CausalOutput(*self._causal.run(None, feed))

    def bidirectional(self, member: int, context: NDArray[np.float32]) -> NDArray[np.float32]:
        """One member's log probabilities for sequences x epochs x width of its context."""
        return self._bidirectional[member].run(None, {"context": context})[0]


def load_onnxruntime() -> Any:
    # It sends telemetry unless this is set before the import; its API call comes too late.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def _session(graph: bytes, provider: str, path: Path) -> Any:
    onnxruntime = load_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_reuse = False  # for tensors this small, it costs more than it saves
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=[PROVIDERS[provider]])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"{path} does not load ({error}). Copy or train it again.") from error
    session.disable_fallback()
    if PROVIDERS[provider] not in session.get_providers():
        raise InputError(
            f"The {provider!r} provider did not start; check the GPU's driver, or choose cpu."
        )
    return session
