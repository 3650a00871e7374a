"""One epoch's judgement of all the leads: their scales, their states, and which are used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from streamer.core.epoch import LeadState
from streamer.signal.brain import FIRST_BELIEF, updated_beliefs
from streamer.signal.electrodes import find_electrode_faults
from streamer.signal.failover import Failover, failed_references
from streamer.signal.leads import MODALITIES, Lead
from streamer.signal.montage import Montage
from streamer.signal.quality import NO_BRAIN, OK, is_coarse, judge
from streamer.signal.readings import LeadReading
from streamer.signal.scales import Scale, settle_scales


@dataclass(frozen=True)
class Verdict:
    """The judgement of one epoch's leads.

    It is also all the state that the next epoch needs, so a look ahead changes nothing.
    """

    scales: tuple[Scale, ...]
    failover: Failover
    beliefs: tuple[float, ...]  # that each lead is on a living head
    leads: tuple[LeadState, ...] = ()
    rejection: str = ""  # why the epoch is unscored, whatever its leads look like

    @classmethod
    def initial(cls, montage: Montage) -> Self:
        count = len(montage.leads)
        return cls((Scale(),) * count, Failover.initial(montage.leads), (FIRST_BELIEF,) * count)

    @cached_property
    def used(self) -> tuple[int | None, ...]:
        """The EEG, EOG and chin leads that reach the model. The chin alone is not scored."""
        in_use = self.failover.in_use
        is_scored = not self.rejection and ("eeg" in in_use or "eog" in in_use)
        return tuple(in_use.get(modality) if is_scored else None for modality in MODALITIES)

    def eeg_among(self, rows: Sequence[int]) -> int | None:
        """Which of these EEG leads reaches the model: the main one, or else a sound one."""
        main = self.used[0]
        return main if main is None or main in rows else self.failover.first_trusted(rows)

    def after(
        self,
        montage: Montage,
        readings: Sequence[LeadReading],
        brain_evidence: Sequence[float],
        rejection: str,
    ) -> Verdict:
        """The verdict on the next epoch.

        It has a reading for each lead and, if the model has a brain check, evidence for each but
        the chin's.
        """
        scales = self.scales if rejection else settle_scales(montage, self.scales, readings)
        states, reference_faults = _states(montage, readings, scales)
        # The check is deaf to the unit, so it also keeps noise from being blamed on one.
        checked = {
            row: evidence
            for row, evidence in enumerate(() if rejection else brain_evidence)
            if states[row] in (OK, "amplitude")
        }
        eeg_leads = len(montage.eeg)
        beliefs = updated_beliefs(self.beliefs, checked, eeg_leads)
        for row in checked:
            # An EOG has little brain in it, so it is judged only where no EEG vouches for it.
            if beliefs[row] < 0 and (row < eeg_leads or OK not in states[:eeg_leads]):
                states[row] = NO_BRAIN
        failover = self.failover.after(montage.leads, states)
        blamed = failed_references(montage.leads, states)
        leads = []
        for row, (lead, reading) in enumerate(zip(montage.leads, readings, strict=True)):
            used = failover.in_use.get(lead.modality, row)
            is_blamed = row in reference_faults or lead.reference in blamed
            state = LeadState(
                lead.name,
                lead.modality,
                states[row],
                rms_uv=reading.measures.rms_uv * scales[row].gain,
                hum_uv=reading.measures.hum_uv * scales[row].gain,
                substitute=montage.leads[used].name if used > row else None,
                failed_reference=lead.reference if is_blamed else None,
            )
            leads.append(state)
        return Verdict(scales, failover, beliefs, tuple(leads), rejection)


def _states(
    montage: Montage, readings: Sequence[LeadReading], scales: Sequence[Scale]
) -> tuple[list[str], set[int]]:
    """Each lead's state, and the rows of those whose fault lies with their reference."""
    leads = montage.leads
    states = [_own_state(*each) for each in zip(leads, readings, scales, strict=True)]
    reference_faults = {row for row, each in enumerate(readings) if each.is_reference_down}
    sound = [row for row, lead in enumerate(leads) if states[row] == OK and lead.modality != "emg"]
    gains = [scale.gain for scale in scales]
    for row, fault in find_electrode_faults(leads, readings, gains, sound).items():
        states[row] = fault.state
        if fault.is_reference:
            reference_faults.add(row)
    return states, reference_faults


def _own_state(lead: Lead, reading: LeadReading, scale: Scale) -> str:
    if reading.dropout == "flat" and is_coarse(reading.measures, scale.gain):
        return "coarse"  # it stays on one step for seconds
    return reading.dropout or judge(lead.modality, reading.measures, scale.gain, scale.is_frozen)
