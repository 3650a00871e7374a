"""Whose night each night is: from its name, or from a table of people."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from streamer.core.errors import InputError
from streamer.hypnograms.pairing import SESSION_WORDS, night_name
from streamer.hypnograms.text import read_rows
from streamer.recordings.recording import reading

_MAX_COLUMNS, _MAX_NAME = 50, 200
_COHORTS = (
    re.compile(r"(sc4\d\d|st7\d\d)\d"),  # Sleep-EDF: the night follows the person
    re.compile(r"(sub-[a-z0-9]+)(?:_.*)?"),  # BIDS
    re.compile(r"([a-z]+)\d?-(?:[a-z0-9]+-)*([a-z]*\d{4,})"),  # NSRR: cohort, visit, person
)
_DATE = re.compile(
    r"(?<!\d)((19|20)\d\d([-_.]?)(0\d|1[0-2])\3[0-3]\d|\d\d[-_.]\d\d[-_.](19|20)\d\d)"
    r"([t_ -]\d\d[-_.]?\d\d([-_.]?\d\d)?)?(?!\d)"
)
_SHORT_DATE = re.compile(r"(?<!\d)\d\d([-_.]?)(0[1-9]|1[0-2])\1\d\d(?!\d)")  # day or year first
_OCCASION = re.compile(
    rf"(?<![a-z])(({SESSION_WORDS})[ _.-]?(\d\d?|[a-z])?|(?<=[ _-])[nv]\d|adaptation|baseline"
    r"|control|follow.?up|placebo|post|pre|recovery|screening|sham|stim)(?![a-z\d])"
)
_PERSON_HEADING = re.compile(r"(person|participant|patient|subj(ect)?|sub).?(id|code)?|id", re.I)


def person_id(night: str) -> str:
    """The part of a night's name that all nights of its sleeper share, in lower case.

    It is the name without a date or an occasion, up to its longest number. Taking two people for
    one does little harm to a split, where taking one for two puts a person on both sides.
    """
    name = _DATE.sub("", night.lower()).strip(" _.-")
    if known := next(filter(None, (cohort.fullmatch(name) for cohort in _COHORTS)), None):
        return "-".join(known.groups())
    name = _OCCASION.sub("", name)
    if re.search(r"\d\d", undated := _SHORT_DATE.sub("", name)):  # else that number is the person
        name = undated
    number = max(re.finditer(r"\d+", name), key=lambda match: len(match[0]), default=None)
    return name[: number and number.end()].strip(" _.-") or night.lower()


def read_people(path: Path, nights: Sequence[str]) -> list[str]:
    """The person of each of `nights`, from a table with a column of nights and one of people."""
    with reading(path):
        rows = [row for row in read_rows(path, bool).values() if sum(map(bool, row)) > 1]
    wanted = {night.lower() for night in nights}
    columns = list(zip_longest(*rows, fillvalue=""))[:_MAX_COLUMNS]
    names = {column: [_night(cell) for cell in column] for column in columns}
    of_nights = max(columns, key=lambda column: len(wanted & {*names[column]}), default=())
    others = [column for column in columns if column is not of_nights and any(column)]
    headed = [column for column in others if any(map(_PERSON_HEADING.fullmatch, column[:5]))]
    if len(found := headed or others) != 1:
        raise InputError(f"{path} is not a table of people. Give it the columns night and person.")
    people: dict[str, str] = {}
    for night, person in zip(names[of_nights], map(str.lower, found[0]), strict=True):
        if night in wanted and people.setdefault(night, person) != person:
            raise InputError(f"{path} gives {night} to {people[night]} and to {person}. Keep one.")
    if absent := [night for night in nights if not people.get(night.lower())]:
        more = f" and {len(absent) - 1} more" if absent[1:] else ""
        raise InputError(f"{path} has no person for {absent[0]}{more}. Give each night a row.")
    return [people[night.lower()] for night in nights]


def _night(cell: str) -> str:
    """The night that a cell names, as such or by its file."""
    path = Path(cell[:_MAX_NAME].replace("\\", "/").lstrip("/") or "?")
    return night_name(path, Path()).lower()
