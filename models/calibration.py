"""Fit each horizon's fusion to people whom the weights never saw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from models.data.nights import TrainingNight, concatenated
from streamer.agreement.measures import confusion, kappa
from streamer.core.stages import Stage, choose_stages
from streamer.scoring.bundle import HORIZONS, Bundle, Fusion, fuse_views
from streamer.scoring.horizons import Estimate, Horizons
from streamer.signal.inputs import ModelInput
from streamer.signal.leads import Region

_BATCH_EPOCHS = 32
# The people set aside are few, so the members' weights are held near equal.
_PULL_TO_EQUAL = 0.5
_PULL_TO_EVEN = 0.005


def score_night(bundle: Bundle, inputs: ModelInput) -> tuple[Estimate, Horizons]:
    """A night through the product's own scoring: its live estimate, and the later horizons."""
    horizons = Horizons(bundle)
    live = [
        horizons.live(inputs[first : first + _BATCH_EPOCHS])
        for first in range(0, len(inputs), _BATCH_EPOCHS)
    ]
    return concatenated(live), horizons


def estimate(bundle: Bundle, inputs: ModelInput) -> dict[str, Estimate]:
    """A night at every horizon."""
    live, horizons = score_night(bundle, inputs)
    revised = concatenated([horizons.revised(index) for index in range(len(inputs))])
    return {"live": live, "revised": revised, "final": horizons.final()}


@dataclass(frozen=True)
class LabelledScores:
    """What a bundle's members make of labelled nights, whatever their fusion."""

    members: Mapping[str, NDArray]  # by horizon, the log probabilities of the epochs with a label
    labels: NDArray

    @classmethod
    def run(cls, bundle: Bundle, nights: Iterable[TrainingNight]) -> LabelledScores:
        members: dict[str, list[NDArray]] = {horizon: [] for horizon in HORIZONS}
        labels = []
        for night in nights:
            counted = night.labels.any(axis=1) & night.inputs.scorable
            labels.append(night.labels[counted])
            for horizon, each in estimate(bundle, night.inputs).items():
                members[horizon].append(each.members[counted])
        return cls({h: np.concatenate(members[h]) for h in HORIZONS}, np.concatenate(labels))

    def best_fusion(self) -> dict[str, Fusion]:
        return {horizon: fit_fusion(each, self.labels) for horizon, each in self.members.items()}

    def stages(self, fusion: Mapping[str, Fusion]) -> dict[str, NDArray]:
        return {h: choose_stages(fusion[h](each)) for h, each in self.members.items()}

    def kappas(self, fusion: Mapping[str, Fusion]) -> dict[str, float]:
        labelled = self.labels.argmax(axis=1)
        return {h: kappa(confusion(labelled, each)) for h, each in self.stages(fusion).items()}


def fit_fusion(members: NDArray, labels: NDArray) -> Fusion:
    """The weights, temperature and bias of N3 under which the labels are likeliest."""
    count, is_n3 = members.shape[1], np.arange(labels.shape[1]) == Stage.N3

    def loss(fitted: NDArray) -> float:
        scales, n3_bias = fitted[:count], fitted[count]
        logs = log_softmax(scales @ members + n3_bias * is_n3, axis=1)
        pulls = _PULL_TO_EQUAL * scales.var() + _PULL_TO_EVEN * n3_bias**2
        return float(-(labels * logs).sum() / labels.sum() + pulls)

    bounds = [*[(0.01, 2)] * count, (-1, 1)]
    *scales, n3_bias = minimize(loss, [*[1 / count] * count, 0], bounds=bounds).x.tolist()
    weights = tuple(round(scale / sum(scales), 4) for scale in scales)
    return Fusion(weights, round(1 / sum(scales), 4), round(n3_bias, 4))


def fit_region_weights(
    bundle: Bundle, frontal: Sequence[TrainingNight], occipital: Sequence[TrainingNight]
) -> dict[Region, list[float]]:
    """Each region's weight for each stage, from two views of the same nights.

    No night at hand has a central lead beside these, so it counts as much as their mean.
    """
    views = np.array(
        [
            np.concatenate([score_night(bundle, night.inputs)[0].probabilities for night in nights])
            for nights in (frontal, occipital)
        ]
    )
    labels = np.concatenate([night.labels for night in frontal])

    def loss(tilts: NDArray) -> float:
        fused = fuse_views(views, np.array([1 + tilts, 1 - tilts]))
        return float(-(labels * np.log(fused)).sum() / labels.sum() + _PULL_TO_EVEN * tilts @ tilts)

    stages = labels.shape[1]
    tilts = minimize(loss, np.zeros(stages), bounds=[(-0.8, 0.8)] * stages).x
    signs = {Region.FRONTAL: 1, Region.CENTRAL: 0, Region.OCCIPITAL: -1}
    return {region: np.round(1 + sign * tilts, 3).tolist() for region, sign in signs.items()}
