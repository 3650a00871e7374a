"""A live epoch and a night's file, beside YASA and GSSC: `python -m benchmarks.speed`.

Whole processes are timed by GNU time. The signal is simulated, which changes no one's cost.
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import edfio
import numpy as np

import streamer
from benchmarks.processes import COMMAND, PEERS, peer_command, process_cost
from benchmarks.tables import table
from streamer.scoring.bundle import Bundle
from streamer.scoring.horizons import REVISION_EPOCHS
from streamer.signal.grid import epoch_start
from streamer.signal.inputs import ModelInput
from streamer.simulator import simulate_night
from tests.support import hypnograms
from tests.support.xdf import XdfStream, described, write_xdf

ONE_THREAD = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "NUMBA_NUM_THREADS=1"]
MONTAGE = ["C4-M1", "E1-M2", "Chin"]
REFERENTIAL = ["C4", "E1", "Chin", "M1", "M2", "C3", "F3", "F4", "O1", "O2", "E2"]
REFERENTIAL += [f"Aux{number}" for number in range(64 - len(REFERENTIAL))]


def write_night(path, hours):
    """An hour of three leads at 256 Hz, repeated."""
    hour_uv = simulate_night(1, 1, 256).samples_uv.T.astype(float)
    signals = [
        edfio.EdfSignal(np.tile(lead, hours), 256, label=label, physical_dimension="uV")
        for label, lead in zip(("EEG", "EOG", "EMG"), hour_uv, strict=True)
    ]
    edfio.Edf(signals).write(path)
    return path


def write_xdf_night(path, hours):
    """As LabRecorder writes it: half-second chunks, and a stamp on every other sample."""
    samples_uv = np.tile(simulate_night(1, 1, 256).samples_uv, (hours, 1))
    stamps_s = np.arange(len(samples_uv)) / 256
    stamps_s[1::2] = np.nan
    clock_times_s = tuple(range(0, hours * 3600, 5))
    stream = XdfStream("Amp", "EEG", 256, samples_uv, stamps_s, described(MONTAGE), clock_times_s)
    return write_xdf(path, stream)


def write_panel(folder, scorers, nights):
    """The arguments of `evaluate` for scorers who each stray on 15 % of the epochs."""
    random = np.random.default_rng(0)
    folders = [folder / f"scorer-{number}" for number in range(scorers)]
    for night in range(nights):
        truth = np.repeat(random.integers(0, 5, 96), 10)
        hypnograms.write_night_folder(folder / "auto" / str(night), truth)
        for scorer in folders:
            scorer.mkdir(exist_ok=True)
            stages = np.where(random.random(960) < 0.85, truth, random.integers(0, 5, 960))
            (scorer / f"{night}.tsv").write_text(hypnograms.tsv(stages))
    return [*(f"--scorer={scorer}" for scorer in folders), f"--auto={folder / 'auto'}"]


def epoch_costs_ms(labels, rate_hz, epochs):
    """CPU time from each epoch's raw samples to its live result, and for the revision after it."""
    leads_uv = simulate_night(2, 0.1, round(rate_hz)).samples_uv
    shifted = [np.roll(leads_uv[:, n if n < 3 else 0], 999 * n) for n in range(len(labels))]
    samples_uv, scorer = np.stack(shifted, axis=1), streamer.Scorer(labels, rate_hz)
    costs = []
    for index in range(epochs):
        first = epoch_start(index % 10, rate_hz)
        chunk = samples_uv[first : first + scorer.samples_to_boundary]
        start = time.process_time()
        (epoch,) = scorer.push(chunk)
        scored = time.process_time()
        scorer.revised(max(0, index - REVISION_EPOCHS))
        costs.append((scored - start, time.process_time() - scored))
        assert epoch.probabilities, epoch.reason
    return 1000 * np.array(costs)


def model_cost_ms():
    bundle, random = Bundle(), np.random.default_rng(0)
    parts = (random.standard_normal((1, 2, n), np.float32) for n in (3000, 30))
    inputs, start = ModelInput(*parts, np.ones((1, 3), bool)), time.process_time()
    for _ in range(1000):
        bundle.causal(inputs, bundle.initial_state)
    return time.process_time() - start


def live_epoch(edf, peers):
    def one_round():
        live, revision = np.median(epoch_costs_ms(MONTAGE, 256, 500), axis=0)
        commands = [[*ONE_THREAD, *peer_command("live", peer, edf)] for peer in peers]
        theirs = [1000 * float(subprocess.check_output(c).split()[-1]) for c in commands]
        return live, model_cost_ms(), live + revision, *theirs

    # A machine's pace drifts, so the scorers take turns.
    live, model, revised, *theirs = np.median([one_round() for _ in range(3)], axis=0)
    rows = [
        ["hypnostream, front end included", live, ""],
        ["of which encoders and causal heads", model, ""],
        ["with the revision of an earlier epoch", revised, ""],
        *([p.upper(), cost, f"{cost / live:.1f}x"] for p, cost in zip(peers, theirs, strict=True)),
    ]
    table("One live epoch of three leads at 256 Hz, on one thread", ["", "CPU ms", "ratio"], rows)


def other_streams():
    rows = [
        [f"{len(labels)} channels at {rate_hz} Hz", np.median(costs[:, 0])]
        for labels, rate_hz in [(MONTAGE, r) for r in (250, 499.83, 500.6)] + [(REFERENTIAL, 2048)]
        for costs in [epoch_costs_ms(labels, rate_hz, 60)]
    ]
    day = epoch_costs_ms(MONTAGE, 256, 2880).sum(axis=1)
    rows.append(["with revision, first hour of 24", np.median(day[:120])])
    rows.append(["with revision, last hour of 24", np.median(day[-120:])])
    table("One live epoch of other streams", ["", "CPU ms"], rows)


def score_command(*paths):
    return [COMMAND, "score", *paths, "--out", paths[0].with_name("out"), "--overwrite"]


def nights_file(edf, peers):
    ours = process_cost([*score_command(edf), "--no-report"], runs=5)
    rows = [["hypnostream", *ours.cells(), ""]]
    for peer in peers:
        cost = process_cost(peer_command("stages", peer, edf, edf.with_suffix(".npy")))
        rows.append([peer.upper(), *cost.cells(), f"{cost.seconds / ours.seconds:.1f}x"])
    table("An 8-h file of three leads at 256 Hz, whole process", ["", "s", "MB", "ratio"], rows)


def other_commands(edf):
    batch = [edf.with_name(f"{number}.edf") for number in range(10)]
    for path in batch:
        path.hardlink_to(edf)
    day, long = (write_night(edf.with_name(f"{hours}h.edf"), hours) for hours in (24, 80))
    xdf = write_xdf_night(edf.with_suffix(".xdf"), 8)
    evaluate = [COMMAND, "evaluate", *write_panel(edf.parent, scorers=12, nights=100), "--json"]
    call = f"import streamer; streamer.score_file('{edf}')"
    commands = {
        "`--help`": [COMMAND, "--help"],
        "`score`, 8 h, with the report": score_command(edf),
        "`score`, 24 h, with the report": score_command(day),
        "`score --no-report`, 80 h": [*score_command(long), "--no-report"],
        "`score --no-report`, 8 h of XDF": [*score_command(xdf), "--no-report"],
        "`score --no-report --jobs 2`, ten nights": [
            *score_command(*batch),
            *("--no-report", "--jobs", "2"),
        ],
        "`evaluate --json`, 12 scorers on 100 nights": evaluate,
        "`score_file`, cold": [sys.executable, "-c", call],
    }
    rows = [[name, *process_cost(command).cells()] for name, command in commands.items()]
    streamer.score_file(edf)
    start = time.perf_counter()
    streamer.score_file(edf)
    rows.append(["`score_file`, warm", f"{time.perf_counter() - start:.2f}", ""])
    table("Other commands", ["", "s", "MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    peers = () if parser.parse_args().no_peers else PEERS
    compileall.compile_dir(Path(streamer.__file__).parent, quiet=1)  # as an install would
    with tempfile.TemporaryDirectory() as folder:
        edf = write_night(Path(folder, "night.edf"), 8)
        live_epoch(edf, peers)
        nights_file(edf, peers)
        other_streams()
        other_commands(edf)


if __name__ == "__main__":
    main()
