"""What the goal loop saves between rounds, and how that is read from format 2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ridgeprobe.base.archive import stored, upgrade
from ridgeprobe.fitting.online.forecasts import OnlineState


@stored("goal-state")
@dataclass(frozen=True)
class GoalState:
    online: OnlineState = field(default_factory=OnlineState)
    own: Any = None


def from_tracks(tracks: Sequence[Mapping[str, Any]], own: Any) -> GoalState:
    """Format 2 has a *track* for each output. Its forecasts carry over; its fits start anew."""
    forecasts = {
        f"{index}/{name}": rows
        for index, track in enumerate(tracks)
        for name, rows in track["forecasts"].items()
    }
    return GoalState(OnlineState(tracks[0]["turns"], forecasts) if tracks else OnlineState(), own)


upgrade("track")(dict)
