"""How often wake from a device that training never saw is called sleep.

Each device gets a short run of the shipped model's training without it, of about 20 minutes on one
core, and all of that device's people are then scored.

python -m benchmarks.unseen_device DATA START [--device muse-awake] [--work DIR]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.gates import percent
from benchmarks.tables import table
from benchmarks.unusual import people
from models.data.building import build_excerpts, build_nights
from models.data.fragments import load_fragments
from models.data.labelling import bundle_teacher, label_nights
from models.export import export_bundle, import_bundle
from models.networks.sizes import Sizes
from models.training import schedule, train
from streamer.core.stages import Stage
from streamer.scoring.bundle import Bundle

DEVICES = {"muse-awake": [None], "eegmat-awake": [None, ["EEG C4"]]}  # and the channels to score
NIGHTS, EXCERPTS, SEED = 100, 500, 1
PHASES = schedule(steps=700, head_steps=300, sequences=24, learning_rate=3e-3)


def trained_without(device, data, start, work):
    folders = build_nights(data, work, NIGHTS, SEED, lambda: None)
    nights = label_nights(folders, bundle_teacher(Bundle(start)), lambda _: None)
    fragments = load_fragments(data, set_aside=False)
    others = replace(fragments, awake={k: v for k, v in fragments.awake.items() if k != device})
    own = work / f"without-{device}"
    excerpts = build_excerpts(others, nights, own, range(EXCERPTS), SEED)
    torch.manual_seed(SEED)
    model = import_bundle(start).with_night_kernels(Sizes().night_kernels)
    train(model, nights + excerpts, PHASES, SEED, own / "checkpoint.pt", lambda *_: None)
    export_bundle(model, own / "bundle", own.name, {})
    return Bundle(own / "bundle")


def called_sleep(bundle, cases):
    scored = [case.scored_stages(bundle) for case in cases]
    horizons = [np.concatenate([each[horizon] for each in scored]) for horizon in ("live", "final")]
    return [percent((stages > Stage.W).sum(), len(stages)) for stages in horizons]


def rows_of(device, data, start, work):
    bundles = trained_without(device, data, start, work), Bundle(start)
    for channels in DEVICES[device]:
        cases = [c for aside in (False, True) for c in people(data, device, channels, aside)]
        name = f"{device}, {channels[0].split()[-1]} alone" if channels else device
        size = f"{len(cases)}, {sum(len(case.stages) for case in cases)}"
        yield [name, size, *(share for each in bundles for share in called_sleep(each, cases))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with train/")
    parser.add_argument("start", type=Path, help="0.1.0's bundle, which has seen neither device")
    parser.add_argument("--device", choices=DEVICES, action="append")
    parser.add_argument("--work", type=Path, help="keep nights and checkpoints here, to resume")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths = arguments.data, arguments.start, arguments.work or Path(scratch)
        rows = [row for device in arguments.device or DEVICES for row in rows_of(device, *paths)]
    header = ["set left out", "people, epochs", "live", "final", "0.1.0, live", "0.1.0, final"]
    table("Awake people on an unseen device: called sleep", header, rows)


if __name__ == "__main__":
    main()
