"""Agreement with experts on real people, beside YASA and GSSC: `python -m benchmarks.accuracy`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import beyond_the_night
from benchmarks.cases import (
    DISTURBANCES,
    SC4001_NIGHT,
    both_eeg_leads,
    stage_codes,
    validation_cases,
    whole_recordings,
)
from benchmarks.processes import PEERS
from benchmarks.scorers import Scorers
from benchmarks.tables import table
from models.calibration import LabelledScores, estimate
from models.data import set_aside
from models.data.fragments import load_fragments
from models.data.nights import keep_only
from streamer.agreement.measures import calibration, confusion, f1_scores, kappa
from streamer.core.stages import STAGE_NAMES, Stage, choose_stages
from streamer.core.statistics import hypnodensity
from streamer.scoring.bundle import HORIZONS, Bundle, fuse_views
from streamer.signal.inputs import CHIN, EEG, EOG
from streamer.signal.leads import Region

NREM_AS_ONE = np.array([Stage.W, Stage.N2, Stage.N2, Stage.N2, Stage.R, Stage.UNSCORED])


def case_kappas(cases, stages):
    return [kappa(confusion(case.stages, each)) for case, each in zip(cases, stages, strict=True)]


def mean_kappa(cases, estimates, horizon):
    stages = [choose_stages(each[horizon].probabilities) for each in estimates]
    return np.mean(case_kappas(cases, stages))


def against_peers(scorers, cases):
    def row(name, stages, probabilities):
        kappas = case_kappas(cases, stages)
        fits = [calibration(c.stages, p) for c, p in zip(cases, probabilities, strict=True)]
        errors = np.mean([(fit.expected_error, fit.brier) for fit in fits], axis=0)
        return [name, *kappas, np.mean(kappas), *(["", ""] if name == "GSSC" else errors)]

    results = [case.score(scorers.bundle) for case in cases]
    horizons = {
        "live": [each.live for each in results],
        "revised": [[each.revised(epoch.index) for epoch in each.live] for each in results],
        "final": [each.final() for each in results],
    }
    rows = [
        row(name, map(stage_codes, nights), map(hypnodensity, nights))
        for name, nights in horizons.items()
    ]
    for peer in scorers.peers:
        probabilities = scorers.peer_probabilities(peer, cases)
        rows.append(
            row(peer.upper(), [each.argmax(axis=1) for each in probabilities], probabilities)
        )
    table("Kappa", ["", *(case.name for case in cases), "mean", "ECE", "Brier"], rows)


def several_leads(bundle, data):
    """A frontal and an occipital lead, each alone and fused."""
    nights = list(set_aside.whole_nights(load_fragments(data, set_aside=True)))
    trials = [
        LabelledScores.run(bundle, [keep_only(n, EEG) for n in nights[first::2]])
        for first in (0, 1)
    ]
    weights = np.array([bundle.region_weights[r] for r in (Region.FRONTAL, Region.OCCIPITAL)])
    both = both_eeg_leads(data)
    alone = [replace(both, leads_uv=both.leads_uv[[n]], names=both.names[n:]) for n in (0, 1)]
    validated = [case.scored_stages(bundle) for case in (*alone, both)]
    rows = []
    for horizon in ("live", "final"):
        views = np.array([bundle.fusion[horizon](trial.members[horizon]) for trial in trials])
        expert = trials[0].labels.argmax(axis=1)
        stages = map(choose_stages, (*views, fuse_views(views, weights)))
        rows.append(
            ["Sleep-EDF, set aside", horizon, *(kappa(confusion(expert, s)) for s in stages)]
        )
        rows.append(["SC4001", horizon, *case_kappas([both] * 3, [v[horizon] for v in validated])])
    table("Kappa from several leads", ["", "", "Fpz-Cz", "Pz-Oz", "both"], sorted(rows))


def by_member(bundle, data, cases, estimates):
    aside = LabelledScores.run(bundle, set_aside.whole_nights(load_fragments(data, set_aside=True)))
    names = [member.name for member in bundle.members]
    subsets = dict(zip(names, np.eye(len(names)), strict=True))
    subsets |= {"Phan's pair": np.array([1, 1, 0]), "all three": np.ones(3)}
    rows = []
    for horizon in HORIZONS:
        fusion = bundle.fusion[horizon]
        for name, kept in subsets.items():
            weights = kept * fusion.weights
            fuse = replace(fusion, weights=tuple(weights / weights.sum()))
            stages = [choose_stages(fuse(each[horizon].members)) for each in estimates]
            matrix = sum(map(confusion, (case.stages for case in cases), stages, strict=True))
            figures = [np.mean(case_kappas(cases, stages)), *f1_scores(matrix)]
            on_aside = aside.kappas(bundle.fusion | {horizon: fuse})[horizon]
            rows.append([horizon, name, *figures, on_aside])
    f1_names = (f"F1 {name}" for name in STAGE_NAMES)
    table("Members", ["", "", "mean kappa", *f1_names, "kappa, set aside"], rows)


def under_disturbance(bundle, cases, estimates):
    rows = []
    for name, disturb in DISTURBANCES.items():
        disturbed = [estimate(bundle, disturb(case).model_input()) for case in cases]
        changes = [
            mean_kappa(cases, disturbed, horizon) - mean_kappa(cases, estimates, horizon)
            for horizon in ("live", "final")
        ]
        rows.append([name, *(f"{change:+.3f}" for change in changes)])
    table("Change in mean kappa", ["", "live", "final"], rows)


def through_the_day(bundle, data, estimates):
    rows = []
    for case, alone in zip(whole_recordings(data)[:3], estimates, strict=False):
        whole, night = estimate(bundle, case.model_input()), case.stages[SC4001_NIGHT]
        daytime = case.stages == Stage.W
        daytime[SC4001_NIGHT] = False
        row = [case.name]
        for horizon in ("live", "final"):
            stages = choose_stages(whole[horizon].probabilities)
            change = kappa(confusion(night, stages[SC4001_NIGHT]))
            change -= kappa(confusion(night, choose_stages(alone[horizon].probabilities)))
            row += [f"{np.mean(stages[daytime] > Stage.W):.1%}", f"{change:+.3f}"]
        rows.append(row)
    header = ["", "live: day called sleep", "night's kappa", "final: day called sleep", "kappa"]
    table("All 22 hours of SC4001", header, rows)


def starting_asleep(bundle, cases, estimates):
    """Every half hour that starts in sleep, scored on its own and as part of its night."""
    cold, warm = [], []
    for case, whole in zip(cases, estimates, strict=True):
        for first in range(0, len(case.stages) - 60, 30):
            if case.stages[first] > Stage.W:
                epochs = slice(first, first + 60)
                live = estimate(bundle, case.excerpt(epochs).model_input())["live"]
                cold.append(choose_stages(live.probabilities) == case.stages[epochs])
                warm.append(
                    choose_stages(whole["live"].probabilities[epochs]) == case.stages[epochs]
                )
    rows = [
        [name, *(np.mean(np.array(right)[:, :count]) for count in (1, 5, 60))]
        for name, right in (("on its own", cold), ("within its night", warm))
    ]
    header = ["", "first epoch", "first five", "all sixty"]
    table(f"Live accuracy on {len(cold)} half hours that start asleep", header, rows)


def falling_asleep(bundle, data):
    """The price of finding REM after wake: ordinary sleep onsets, each scored as a short nap."""
    naps = [
        replace(night, inputs=night.inputs[nap], labels=night.labels[nap])
        for night in set_aside.whole_nights(load_fragments(data, set_aside=True))
        for onset in np.flatnonzero(night.stages == Stage.N1)
        for nap in [slice(max(0, onset - 13), onset + 17)]
        if onset >= 3 and not night.stages[onset - 3 : onset].any()
        if Stage.R not in night.stages[nap]
    ]
    rows = []
    for name, leads in (("EEG", [EEG]), ("EEG, EOG and chin", [EEG, EOG, CHIN])):
        trials = [LabelledScores.run(bundle, [keep_only(nap, *leads)]) for nap in naps]
        has_rem = [[Stage.R in each for each in t.stages(bundle.fusion).values()] for t in trials]
        rows.append([name, *np.mean(has_rem, axis=0)])
    title = f"Share of {len(naps)} sleep onsets without REM in which some is found"
    table(title, ["", *HORIZONS], rows)


def on_people_set_aside(bundle, data):
    fragments = load_fragments(data, set_aside=True)
    sets = {
        "Sleep-EDF": list(set_aside.whole_nights(fragments)),
        "Sleep-EDF, stage-blind": list(set_aside.whole_nights(fragments, stage_blind=True)),
        "MGH": list(set_aside.ocular_clips(fragments)),
        "MGH, second pass": list(set_aside.ocular_clips(fragments, known=True)),
    }
    montages = {"EEG": [EEG], "EEG + EOG": [EEG, EOG], "EOG": [EOG]}
    rows = []
    for source, nights in sets.items():
        for name, leads in montages.items():
            if nights[0].inputs.present[0, leads].all():
                merge = NREM_AS_ONE.take if name == "EOG" else np.asarray
                without, with_chin = (
                    set_aside_matrices(bundle, [keep_only(night, *kept) for night in nights], merge)
                    for kept in (leads, [*leads, CHIN])
                )
                kappas = [kappa(each[h]) for h in HORIZONS for each in (without, with_chin)]
                rows.append([source, name + " (W, NREM, R)" * (name == "EOG"), *kappas])
    header = ["", "", *(text for horizon in HORIZONS for text in (horizon, "with chin"))]
    table("Kappa on the training sets' people who were set aside", header, rows)
    central = set_aside_matrices(bundle, set_aside.central_clips(fragments), np.asarray)
    rows = [[h, *(m[s, s] / m[s].sum() for s in (Stage.W, Stage.N3))] for h, m in central.items()]
    table("Share found of the W and N3 of UCDDB patients set aside", ["", "W", "N3"], rows)


def set_aside_matrices(bundle, nights, merge):
    trial = LabelledScores.run(bundle, nights)
    expert = merge(trial.labels.argmax(axis=1))
    return {h: confusion(expert, merge(each)) for h, each in trial.stages(bundle.fusion).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with validation/ and train/")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--only", choices=("nights", "beyond"), help="one half of the tables")
    arguments = parser.parse_args()
    data, bundle = arguments.data, Bundle(arguments.model)
    scorers, cases = Scorers(bundle, () if arguments.no_peers else PEERS), validation_cases(data)
    if arguments.only != "beyond":
        estimates = [estimate(bundle, case.model_input()) for case in cases]
        against_peers(scorers, cases)
        several_leads(bundle, data)
        by_member(bundle, data, cases, estimates)
        under_disturbance(bundle, cases, estimates)
        through_the_day(bundle, data, estimates)
        starting_asleep(bundle, cases, estimates)
        on_people_set_aside(bundle, data)
    if arguments.only != "nights":
        beyond_the_night.awake(scorers, data)
        beyond_the_night.naps(scorers, cases)
        falling_asleep(bundle, data)
        beyond_the_night.no_brain(scorers, cases[1])
        beyond_the_night.still_scored(scorers, cases, data)
        beyond_the_night.artefacts(scorers, cases)


if __name__ == "__main__":
    main()
