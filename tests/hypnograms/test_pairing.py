from pathlib import Path

import pytest

from streamer.core.errors import InputError
from streamer.hypnograms.pairing import (
    find_hypnograms,
    match_bids_variants,
    night_name,
    pair_recordings,
)
from streamer.hypnograms.people import person_id, read_people
from tests.support.edf import write_edf
from tests.support.hypnograms import STAGES, write_edf_hypnogram, write_night_folder


@pytest.mark.parametrize(
    ("files", "name", "person"),
    [
        (["SC4012E0-PSG.edf", "SC4012EC-Hypnogram.edf", "SC4012E0-PSG"], "SC4012", "sc401"),
        (["ST7021J0-PSG.edf", "ST7021JM-Hypnogram.edf"], "ST7021", "st702"),
        (["SN001.edf", "SN001_sleepscoring.edf", "SN001_sleepscoring.txt"], "SN001", "sn001"),
        (["shhs2-200077.edf", "shhs2-200077-nsrr.xml"], "shhs2-200077", "shhs-200077"),
        (["mros-visit1-aa0001-profusion.xml"], "mros-visit1-aa0001", "mros-aa0001"),
        (["sub-1_ses-2_eeg.edf", "sub-1_ses-2_events.tsv"], "sub-1_ses-2", "sub-1"),
        (["ucddb018.rec", "ucddb018_stage.txt", "ucddb018.edf.XML"], "ucddb018", "ucddb018"),
        (["Sleep profile - Kim.txt", "Kim.xdf.gz"], "Kim", "kim"),
        (["night.2.edf", "night.2.tsv", "night.2"], "night.2", "night.2"),
        (["APOE_0001.STA", "APOE_0001.ids", "APOE_0001_raw.fif"], "APOE_0001", "apoe_0001"),
        (["SN5_SleepStages.edf", "SN5_SleepStages_manual_scorer12.txt"], "SN5", "sn5"),
        (["psg_01.edf", "psg_01_hypnogram.csv"], "psg_01", "psg_01"),
    ],
)
def test_the_files_of_a_night_share_a_name(files, name, person):
    assert {night_name(Path(file)) for file in files} == {name}
    assert person_id(name) == person


def test_recordings_are_paired_across_folders(tmp_path):
    for folder in ("edfs", "annotations"):
        (tmp_path / folder).mkdir()
    for name in ("shhs1-200001", "shhs1-200002"):
        write_edf(tmp_path / f"edfs/{name}.edf")
    write_edf(tmp_path / "edfs/own.edf", annotations=[(0, 90, "Sleep stage W")])
    for name in ("shhs1-200001-nsrr.xml", "shhs1-200001-profusion.xml", "README.txt"):
        (tmp_path / "annotations" / name).write_text("text")
    pairing = pair_recordings(tmp_path)
    assert [(pair.recording.name, pair.hypnogram.name) for pair in pairing.pairs] == [
        ("own.edf", "own.edf"),
        ("shhs1-200001.edf", "shhs1-200001-nsrr.xml"),
    ]
    assert [path.name for path in pairing.unpaired] == ["shhs1-200002.edf"]


def test_a_folder_may_hold_night_folders_recordings_and_a_link_to_itself(tmp_path):
    night = write_night_folder(tmp_path / "bed" / "A", STAGES)
    (tmp_path / "b").mkdir()
    unnamed = write_edf_hypnogram(tmp_path / "b" / "hypnogram.edf", STAGES)
    write_edf(tmp_path / "b.edf")
    (tmp_path / "._c.tsv").write_text("left by macOS")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_hypnograms(tmp_path) == {"a": night, "b": unnamed}


def test_any_text_file_of_stages_is_found_whatever_its_suffix(tmp_path):
    texts = {
        "a.stadien": "W\nN1\n", "b.json": "[0, 1]", "c.tsv": "W\n", "c.bak": "W\n", "c.json": "{}",
        "d.md": "Notes on the study\n", "c_description.txt": "time 1.0\n",
    }  # fmt: skip
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    found = find_hypnograms(tmp_path)
    assert [path.name for path in found.values()] == ["a.stadien", "b.json", "c.tsv"]


def test_a_night_that_only_its_folder_tells_apart_takes_the_folders_name(tmp_path):
    names = "kim/nap1.csv lee/nap1.csv p003/night1.csv p004/ses-1/hypno.csv raw/day2.csv"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("W\n")
    assert list(find_hypnograms(tmp_path)) == [
        "kim_nap1",
        "lee_nap1",
        "p003_night1",
        "p004_ses-1",
        "day2",
    ]


def test_a_bids_scoring_may_differ_in_its_acquisition_unless_that_leaves_a_choice():
    found = {"sub-1_acq-scoring": Path("one"), "sub-2_acq-scoring": Path("two")}
    nights = ["sub-1_acq-psg", "sub-2_acq-psg", "sub-2_acq-headband"]
    assert list(match_bids_variants(found, nights)) == ["sub-1_acq-psg", "sub-2_acq-scoring"]


@pytest.mark.parametrize(
    "nights",
    [
        ("p003_night1", "p003_night2", "P003 Night 10", "p003", "p003b", "night3_p003", "p003-2"),
        ("S01N1", "S01N2", "s01_baseline", "S01_2024-05-13", "20240514_S01"),
        ("S01_240513", "S01_240520", "130524_S01", "S01_13.05.24", "S01"),
        ("kim_night1", "kim_n2", "Kim-recovery", "kim_20240513_2215"),
        ("site2_p017_visit1", "site2_p017_visit2"),
    ],
)
def test_the_nights_of_one_person_are_recognised(nights):
    assert len(set(map(person_id, nights))) == 1


def test_different_people_stay_apart():
    nights = ["p003_night1", "p004_night1", "site2_p017", "site2_p018", "n1", "n2", "kim", "lee"]
    nights += ["S01_240513", "S02_240513", "id_100101", "id_100102", "site2_100101", "site2_100102"]
    assert len(set(map(person_id, nights))) == len(nights)


@pytest.mark.parametrize(
    "text",
    [
        "night,person\na,Kim\nb_night2,Lee\n",
        "Our study\n\nParticipant ID;Age;File\nkim;31;data/A.edf\nLEE;45;b_night2-PSG.edf\n",
        "a\tkim\nb_night2\tlee\nc\tsam\n",
    ],
)
def test_a_table_of_people_as_people_save_it(tmp_path, text):
    (tmp_path / "people.csv").write_text(text)
    assert read_people(tmp_path / "people.csv", ["A", "b_night2"]) == ["kim", "lee"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("night,person\na,kim\n", "no person for b"),
        ("night,person\na,kim\nb,kim\nb,lee\n", "gives b to kim and to lee"),
        ("night,age,sex\na,31,f\nb,45,m\n", "columns night and person"),
    ],
)
def test_a_table_of_people_that_leaves_doubt_is_refused(tmp_path, text, message):
    (tmp_path / "people.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_people(tmp_path / "people.csv", ["a", "b"])


def test_two_scorings_of_one_night_in_a_folder_are_refused(tmp_path):
    for name in ("a.tsv", "A_stages.csv"):
        (tmp_path / name).write_text("W\n")
    with pytest.raises(InputError, match="are hypnograms of one night"):
        find_hypnograms(tmp_path)
