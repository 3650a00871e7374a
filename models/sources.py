"""The two things that a model can be trained from: public fragments, or a lab's cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import Progress

from models.data import set_aside
from models.data.building import build_excerpts, build_nights
from models.data.cohort import describe_split, find_cohort, people_to_set_aside, prepare_views
from models.data.fragments import load_fragments
from models.data.labelling import Teacher, label_nights
from models.data.nights import TrainingNight, keep_only
from streamer.core.printing import printable
from streamer.hypnograms.options import ReadOptions
from streamer.signal.inputs import CHIN, EEG, EOG
from streamer.signal.montage import MontageOptions

_EXCERPTS_A_NIGHT = 5


@dataclass(frozen=True)
class TrainingSource:
    training: Sequence[TrainingNight]
    set_aside: Sequence[TrainingNight]  # of other people
    description: dict[str, Any]  # for the manifest: counts, and never a name


def distilled(
    data: Path, teach: Teacher, count: int, seed: int, work: Path, progress: Progress
) -> TrainingSource:
    task = progress.add_task("Building nights", total=count)
    folders = build_nights(data, work, count, seed, lambda: progress.advance(task))
    task = progress.add_task("Labelling them", total=len(folders))
    nights = label_nights(folders, teach, lambda done: progress.advance(task, done))
    numbers = progress.track(range(_EXCERPTS_A_NIGHT * count), description="Building excerpts")
    excerpts = build_excerpts(load_fragments(data, set_aside=False), nights, work, numbers, seed)
    # An upper band that is drawn for the stage flatters, and a stage-blind one misleads.
    others = load_fragments(data, set_aside=True)
    aside = [
        keep_only(night, *modalities)
        for is_blind in (False, True)
        for night in set_aside.whole_nights(others, stage_blind=is_blind)
        for modalities in ((EEG,), (EEG, EOG, CHIN))
    ]
    description = {"built_nights": count, "labels": "a teacher, experts and protocols"}
    return TrainingSource(nights + excerpts, aside, description)


def cohort(
    folder: Path,
    scorers: Sequence[Path],
    people_table: Path | None,
    options: MontageOptions,
    reading: ReadOptions,
    seed: int,
    work: Path,
    progress: Progress,
) -> TrainingSource:
    recordings, left_out = find_cohort(folder, scorers, people_table)
    aside_people = people_to_set_aside(recordings, seed)
    lines = [f"Left out: {path}. {reason}" for path, reason in left_out.items()]
    lines += describe_split(recordings, aside_people)
    progress.console.print(printable("\n".join(lines)), markup=False, emoji=False)
    training: list[TrainingNight] = []
    aside: list[TrainingNight] = []
    for recording in progress.track(recordings, description="Reading nights"):
        views = prepare_views(recording, options, reading, work)
        (aside if recording.person in aside_people else training).extend(views)
    persons = [each.person for each in recordings if each.person not in aside_people]
    return TrainingSource(training, aside, {"nights": len(persons), "people": len(set(persons))})
