"""A trained ensemble to a bundle, and back again for fine-tuning."""

import json
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from models.networks.brain_check import BrainCheck
from models.networks.ensemble import MEMBERS, Ensemble
from models.networks.features import FEATURE_NAMES
from models.networks.sizes import Sizes
from streamer.core.errors import InputError
from streamer.core.stages import EPOCH_S
from streamer.scoring.bundle import (
    BRAIN_CHECK_GRAPH,
    CAUSAL_GRAPH,
    FORMAT_VERSION,
    HORIZONS,
    MANIFEST,
    PROVIDERS,
    SHIPPED,
    Bundle,
    Fusion,
    load_onnxruntime,
)
from streamer.signal.inputs import EPOCH_SAMPLES, FRONT_END_VERSION
from streamer.signal.leads import Region

# Export folds and reorders weights, so torch's own are kept too: as ONNX tensors, not a pickle.
_PARAMETERS = "parameters.onnx"
_OPSET = 17
_WINDOW_STEP = 4  # windows that overlap more than this only say the same again


def export_bundle(model: Ensemble, folder: Path, name: str, trained_on: Mapping[str, Any]) -> None:
    """Write a bundle whose members count equally, at temperature 1.

    Its brain check and its weights for the regions are the shipped model's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SHIPPED / BRAIN_CHECK_GRAPH, folder / BRAIN_CHECK_GRAPH)
    model.eval()
    example = {
        "signals_uv": torch.ones(2, 2, EPOCH_SAMPLES),
        "tone": torch.zeros(2, 2, EPOCH_S),
        "present": torch.ones(2, 3),
        "state": model.initial_state(),
    }
    outputs = ["log_probabilities", "context", "features", "next_state"]
    axes = {name: {0: "epochs"} for name in [*example, *outputs] if "state" not in name}
    _export(model, example, outputs, axes, folder / CAUSAL_GRAPH)
    for member, head in zip(MEMBERS, model.bidirectional, strict=True):
        axes = {name: {0: "sequences", 1: "epochs"} for name in ("context", outputs[0])}
        context = {"context": torch.zeros(1, 3, model.context_width)}
        _export(head, context, outputs[:1], axes, folder / f"{member.name}.onnx")
    tensors = [
        onnx.numpy_helper.from_array(tensor.numpy(), key)
        for key, tensor in model.state_dict().items()
    ]
    graph = onnx.helper.make_graph([], "parameters", [], [], tensors)
    onnx.save(onnx.helper.make_model(graph), folder / _PARAMETERS)
    equal = Fusion((1 / len(MEMBERS),) * len(MEMBERS), temperature=1)
    manifest = {
        "format": FORMAT_VERSION,
        "front_end": FRONT_END_VERSION,
        "name": name,
        "members": [asdict(member) for member in MEMBERS],
        "window_epochs": model.sizes.window_epochs,
        "window_step": _WINDOW_STEP,
        "features": FEATURE_NAMES,
        "state_shape": list(model.initial_state().shape),
        "fusion": {horizon: asdict(equal) for horizon in HORIZONS},
        "region_weights": json.loads((SHIPPED / MANIFEST).read_bytes())["region_weights"],
        "sizes": asdict(model.sizes),
        "trained_on": trained_on,
    }
    _write_manifest(folder, manifest)


def set_fusion(folder: Path, fusion: Mapping[str, Fusion]) -> None:
    _amend_manifest(folder, fusion={horizon: asdict(fusion[horizon]) for horizon in HORIZONS})


def set_region_weights(folder: Path, weights: Mapping[Region, Sequence[float]]) -> None:
    _amend_manifest(folder, region_weights=weights)


def set_brain_check(folder: Path, check: BrainCheck) -> None:
    axes = {name: {0: "epochs"} for name in ("signal_uv", "log_odds")}
    example = {"signal_uv": torch.ones(2, EPOCH_SAMPLES)}
    _export(check.eval(), example, ["log_odds"], axes, folder / BRAIN_CHECK_GRAPH)


def import_bundle(folder: Path) -> Ensemble:
    Bundle(folder)  # refuses what is no bundle, or one for another front end
    if not (folder / _PARAMETERS).is_file():
        raise InputError(f"{folder} has no {_PARAMETERS}, which fine-tuning starts from.")
    try:
        sizes = json.loads((folder / MANIFEST).read_bytes())["sizes"]
        model = Ensemble(Sizes(**{"night_kernels": 0} | sizes))  # 0.1.0 had none
        tensors = onnx.load(folder / _PARAMETERS, load_external_data=False).graph.initializer
        arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
        model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except (DecodeError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(
            f"The {_PARAMETERS} in {folder} is damaged, or is of other networks than this "
            "release's. Fine-tune the shipped model, or a bundle that this release wrote."
        ) from error
    return model.eval()


def _export(
    module: nn.Module,
    example: Mapping[str, Tensor],
    outputs: list[str],
    axes: Mapping[str, Mapping[int, str]],
    path: Path,
) -> None:
    # Only the older exporter keeps a recurrent layer as one operator of any length. It warns of
    # its age and of tracing; the tests compare what it writes with torch.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    _fold_constants(path)


def _fold_constants(path: Path) -> None:
    """Do once the part of loading that is the same on every machine."""
    runtime = load_onnxruntime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    runtime.InferenceSession(path.read_bytes(), options, providers=[PROVIDERS["cpu"]])
    model = onnx.load(path)
    # It lists every set of operators that it knows, and an older onnxruntime would refuse those.
    del model.opset_import[:]
    model.opset_import.add(version=_OPSET)
    onnx.save(model, path)


def _amend_manifest(folder: Path, **entries: Any) -> None:
    _write_manifest(folder, json.loads((folder / MANIFEST).read_bytes()) | entries)


def _write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
