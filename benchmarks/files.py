"""Refusing empty, truncated and absurd files within 1 GB: `python -m benchmarks.files`."""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import COMMAND, process_cost
from benchmarks.tables import table
from tests.support import hypnograms
from tests.support.edf import with_field, with_stamps, write_edf

ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
ENTITY_BOMB = f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><PSGAnnotation>&e9;</PSGAnnotation>'


def refusal(name, *words):
    cost = process_cost(["prlimit", f"--as={1 << 30}", COMMAND, *words], runs=1, status=2)
    return [name, *cost.cells(), cost.message]


def absurd_recordings():
    clean = write_edf(Path("clean.edf")).read_bytes()
    bomb = ENTITY_BOMB.encode()
    contents = {
        "empty.edf": b"",
        "cut-in-header.edf": clean[:300],
        "cut-in-half.edf": clean[: len(clean) // 2],
        "years-of-records.edf": with_field(clean, "records", b"99999999"),
        "year-long-records.edf": with_field(clean, "record_s", b"31536000"),
        "huge-records.edf": with_field(clean, "samples", b"99999999"),
        "century-gap.edf": with_stamps(clean, [*range(89), 3_155_760_000]),
        "entity-bomb.xdf": b"XDF:\4"
        + (len(bomb) + 6).to_bytes(4, "little")
        + b"\2\0\1\0\0\0"
        + bomb,
    }
    for name, content in contents.items():
        Path(name).write_bytes(content)
        yield refusal(name, "score", name, "--out", "out")


def absurd_hypnograms():
    Path("clean.tsv").write_text(hypnograms.tsv(hypnograms.STAGES))
    century = [(600, 3_155_760_000, "Sleep stage W")]
    hypnograms.write_edf_hypnogram(Path("century.edf"), hypnograms.STAGES, events=century)
    texts = {
        "empty.tsv": "",
        "entity-bomb.xml": ENTITY_BOMB,
        "cut.xml": hypnograms.nsrr(hypnograms.STAGES)[:400],
        "deep.xml": "<PSGAnnotation>" + "<a>" * 190_000 + "</a>" * 190_000 + "</PSGAnnotation>",
        "century.tsv": "onset\tduration\tstage\n0\t3155760000\tW\n",
        "ten-million-lines.txt": "W\n" * 10_000_000,
        "two-months.tsv": hypnograms.tsv(np.zeros(190_000, int)),
        "wide.csv": ("W," * 4000 + "\n") * 400,
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    for name in ["century.edf", *texts]:
        yield refusal(name, "evaluate", "--scorer", name, "--auto", "clean.tsv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        rows = [*absurd_recordings(), *absurd_hypnograms()]
    table("Files that are refused", ["", "s", "MB", "message"], rows)
