"""The strategies, by the ``kind`` that a job names."""

from ridgeprobe.strategies.anchor import Anchor
from ridgeprobe.strategies.auto import Auto
from ridgeprobe.strategies.low_rank import LowRankRecovery
from ridgeprobe.strategies.strategy import Strategy


class Regression(Strategy):
    """Takes no differences: the fits find the directions."""


STRATEGIES: dict[str, Strategy] = {
    "auto": Auto(),
    "anchor": Anchor(),
    "regression": Regression(),
    "low_rank": LowRankRecovery(),
}
