"""From the command's options to a calibrated bundle: gather, train, export, calibrate."""

import hashlib
import shutil
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from models import sources
from models.brain_training import train_brain_check
from models.calibration import LabelledScores, fit_region_weights
from models.data import set_aside
from models.data.fragments import load_fragments
from models.data.labelling import bundle_teacher, gssc_teacher
from models.data.nights import TrainingNight
from models.export import (
    export_bundle,
    import_bundle,
    set_brain_check,
    set_fusion,
    set_region_weights,
)
from models.networks.ensemble import Ensemble
from models.networks.sizes import PRESETS
from models.training import STRETCH_EPOCHS, TrainingPhase, schedule, train
from streamer.cli.hypnogram_options import read_options
from streamer.core.errors import InputError
from streamer.core.printing import printable
from streamer.scoring.bundle import SHIPPED, Bundle
from streamer.scoring.options import montage_options

_FEWEST_STEPS = 400
_STEPS_A_LINE = 50


def run(arguments: Namespace) -> None:
    out = arguments.out.resolve()
    work = arguments.work or out.with_name(f"{out.name}.work")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{arguments.out} exists and is not empty. Give --out a new folder.")
    model = _starting_model(arguments)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        source = _source(arguments, work, progress)
        phases = _phases(arguments, source.training)
        checkpoint = work / f"{_fingerprint(model, source.training, phases, arguments.seed)}.pt"
        steps = [phase.steps for phase in phases]
        task = progress.add_task("Training", total=sum(steps))

        def report(step: int, loss: float) -> None:
            progress.update(task, completed=step, description=f"Training, loss {loss:.3f}")
            if step % _STEPS_A_LINE == 1 and not progress.console.is_terminal:  # a log has no bars
                progress.console.print(f"Step {step} of {sum(steps)}, loss {loss:.3f}")

        train(model, source.training, phases, arguments.seed, checkpoint, report)
        draft = work / "bundle"
        settings = {"seed": arguments.seed, "steps": steps, "batch": arguments.batch}
        export_bundle(model, draft, out.name, source.description | settings)
        trial = LabelledScores.run(
            Bundle(draft), progress.track(source.set_aside, description="Calibrating")
        )
    fusion = trial.best_fusion()
    set_fusion(draft, fusion)
    if arguments.fragments:
        _fit_front_end(draft, arguments, source.training)
    shutil.copytree(draft, out, dirs_exist_ok=True)
    if arguments.fine_tune:
        start = Bundle(_start(arguments))
        _print_kappas(", before", LabelledScores.run(start, source.set_aside).kappas(start.fusion))
    _print_kappas("", trial.kappas(fusion))
    print(printable(f"Use it with --model {arguments.out}. You may delete {work}."))


def _fit_front_end(bundle: Path, arguments: Namespace, nights: Sequence[TrainingNight]) -> None:
    """Make the brain check and the regions' weights anew. A lab's model keeps the shipped ones."""
    training, aside = (load_fragments(arguments.fragments, set_aside=s) for s in (False, True))
    epochs = sum(map(len, nights)) // 4
    set_brain_check(bundle, train_brain_check(nights, training, epochs, arguments.seed))
    views = list(set_aside.whole_nights(aside))
    set_region_weights(bundle, fit_region_weights(Bundle(bundle), views[::2], views[1::2]))


def _start(arguments: Namespace) -> Path:
    return SHIPPED if arguments.fine_tune == "shipped" else Path(arguments.fine_tune)


def _starting_model(arguments: Namespace) -> Ensemble:
    torch.manual_seed(arguments.seed)
    sizes = PRESETS[arguments.preset]
    if not arguments.fine_tune:
        return Ensemble(sizes)
    start = import_bundle(_start(arguments))
    # A lab's few nights could not teach new convolutions, so its model keeps its own design.
    if arguments.fragments and not start.sizes.night_kernels:
        return start.with_night_kernels(sizes.night_kernels)
    return start


def _source(arguments: Namespace, work: Path, progress: Progress) -> sources.TrainingSource:
    if arguments.fragments:
        teach, name = gssc_teacher(arguments.teacher), "gssc"
        if arguments.fine_tune:
            start = Bundle(_start(arguments))
            teach, name = bundle_teacher(start), start.sha256[:20]
        return sources.distilled(
            arguments.fragments, teach, arguments.nights, arguments.seed, work / name, progress
        )
    options = montage_options(arguments.eeg, arguments.eog, arguments.emg, arguments.unit)
    files = arguments.data, arguments.scorer, arguments.people
    return sources.cohort(*files, options, read_options(arguments), arguments.seed, work, progress)


def _phases(arguments: Namespace, nights: Sequence[TrainingNight]) -> Sequence[TrainingPhase]:
    passes, learning_rate = (4, 5e-4) if arguments.fine_tune else (16, 5e-3)
    if arguments.fine_tune and arguments.fragments:  # it has more to learn than one lab's ways
        learning_rate = 3e-3
    usual = passes * sum(map(len, nights)) // (arguments.batch * STRETCH_EPOCHS)
    steps = max(usual, _FEWEST_STEPS) if arguments.steps is None else arguments.steps
    head_steps = arguments.head_steps or max(1, (steps or _FEWEST_STEPS) // 3)
    return schedule(steps, head_steps, arguments.batch, learning_rate)


def _fingerprint(model: Ensemble, nights: Sequence[TrainingNight], *settings: object) -> str:
    """Only the same start, data and settings resume a checkpoint."""
    digest = hashlib.sha256(repr(settings).encode())
    for tensor in model.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    for night in nights:
        digest.update(night.labels.tobytes() + night.inputs.signals_uv[..., 1500].tobytes())
    return digest.hexdigest()[:20]


def _print_kappas(when: str, kappas: Mapping[str, float]) -> None:
    figures = ", ".join(f"{kappa:.3f} {horizon}" for horizon, kappa in kappas.items())
    print(f"Kappa on the people set aside{when}: {figures}")
