"""Whether a lead is on a living head, judged from the model's brain check over several epochs.

One epoch of quiet wake can look like noise, and one of noise like sleep, so evidence is added up.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

# From epochs x samples, as the model reads them, to each epoch's log odds of being a brain's.
type BrainCheck = Callable[[NDArray[np.float32]], NDArray[np.float32]]

FIRST_BELIEF = 2.0
_MAX_BELIEF = 6.0
_MAX_DOUBT = 5.0  # of one epoch, so that a single odd one leaves a sound lead scored
_BENEFIT_OF_DOUBT = 2.0


def brain_evidence(check: BrainCheck, leads_uv: Sequence[NDArray[np.float32]]) -> list[list[float]]:
    """Each epoch's log odds for each lead, from every lead's epochs x samples."""
    log_odds = check(np.concatenate(leads_uv)).reshape(len(leads_uv), -1)
    return np.fmax(log_odds + _BENEFIT_OF_DOUBT, -_MAX_DOUBT).T.tolist()


def updated_beliefs(
    beliefs: Sequence[float], evidence: Mapping[int, float], eeg_leads: int
) -> tuple[float, ...]:
    """Each lead's belief after one more epoch. Below zero, the lead shows no brain.

    The EEG leads come first. Electrodes often come off together, so when one of those falls below
    zero, no other lead's past speaks for it.
    """
    has_fallen = any(0 <= beliefs[row] < -evidence.get(row, 0) for row in range(eeg_leads))
    updated = list(beliefs)
    for row, each in evidence.items():
        past = min(beliefs[row], 0) if has_fallen else beliefs[row]
        updated[row] = min(max(past + each, -_MAX_BELIEF), _MAX_BELIEF)
    return tuple(updated)
