"""Where only a value's side of a threshold matters, move those that no smooth fit could follow."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.prepare.context import JobContext


@dataclass(frozen=True)
class Threshold:
    """Values above the ``level`` are past it if ``side`` is 1, and those below if that is −1."""

    level: float
    side: int

    def margins(self, values: Array | float) -> Array:
        """Return how far past it the values are."""
        return np.asarray(self.side * (values - self.level))

    def scale(self, margins: Array) -> float:
        return float(np.nanstd(margins)) or abs(self.level) or 1.0


def with_sentinels_past(
    job: JobContext, output: int, threshold: Threshold
) -> tuple[JobContext, list[Notice]]:
    """Count a recurring far-off value past the threshold as a value, and bring it nearer."""
    view = job.view
    past = [value for value in view.sentinels.get(output, ()) if threshold.margins(value) > 0]
    if not past:
        return job, []
    margins = threshold.margins(job.values[:, output])
    values = view.runs.values.copy()
    nearer = threshold.level + threshold.side * max(np.nanmax(margins), threshold.scale(margins))
    values[np.isin(values[:, output], past), output] = nearer
    advice = "If that value only means a crash, state it in `failure_values`."
    messages = [f"Runs that gave {value:g} count as past the threshold. {advice}" for value in past]
    notices = [Notice(code="failures_near_limit", message=message) for message in messages]
    return replace(job, view=replace(view, runs=replace(view.runs, values=values))), notices


def with_ties_safe(observations: Observations, threshold: Threshold) -> Observations:
    """Move values that rest on the threshold, as a damage of 0 does, well to its safe side."""
    margins = threshold.margins(observations.values)
    if not (tied := margins == 0).any() or observations.expected is not None:
        return observations
    safe = threshold.level - threshold.side * threshold.scale(margins)
    return replace(observations, values=np.where(tied, safe, observations.values))
