"""The fits' settings, each with its reason. ``benchmarks/ablation.py`` switches ingredients off."""

from dataclasses import dataclass, replace
from typing import TypeVar

from ridgeprobe.fitting.config.fitters import (
    BNNConfig,
    DistilConfig,
    GPConfig,
    LogNormal,
    MetricConfig,
    MultiFidelityConfig,
    RefinementConfig,
    SharedConfig,
)
from ridgeprobe.fitting.config.online import ModesConfig, OnlineConfig
from ridgeprobe.fitting.config.runs import (
    BandConfig,
    NoiseConfig,
    OutlierConfig,
    ScalesConfig,
    SelectionConfig,
)

__all__ = [
    "FULL",
    "QUICK",
    "BNNConfig",
    "BandConfig",
    "DistilConfig",
    "FitConfig",
    "GPConfig",
    "LogNormal",
    "MetricConfig",
    "ModesConfig",
    "MultiFidelityConfig",
    "NoiseConfig",
    "OnlineConfig",
    "OutlierConfig",
    "RefinementConfig",
    "ScalesConfig",
    "SelectionConfig",
    "SharedConfig",
]

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class FitConfig:
    gp: GPConfig = GPConfig()
    # Where runs are few for how rough the simulator is, a kernel with few parameters does best.
    matern: GPConfig = GPConfig(
        matern=True,
        variance=LogNormal(0, 1),
        relevance_spread=0.7,
        degrees=0,
        input_warp_spread=0,
        small_fit_factor=1,
        wavy_inputs=0,
        retuned_runs=0,
        pruned_share=0,
    )
    # A published Matérn fit learns this metric too.
    metric: MetricConfig | None = MetricConfig()
    bnn: BNNConfig = BNNConfig()
    refinement: RefinementConfig = RefinementConfig()
    selection: SelectionConfig = SelectionConfig()
    distil: DistilConfig = DistilConfig()
    shared: SharedConfig = SharedConfig()
    multifidelity: MultiFidelityConfig = MultiFidelityConfig()
    scales: ScalesConfig = ScalesConfig()
    outliers: OutlierConfig = OutlierConfig()
    noise: NoiseConfig = NoiseConfig()
    band: BandConfig = BandConfig()
    online: OnlineConfig = OnlineConfig()
    # An interim model only guides the next round, so it gets this share of the effort.
    interim_effort: float = 0.4
    # A fit starts from the last one, with this effort, if at most the share `few_new` of its runs
    # is new. With more, the last one's mode may no longer be the best.
    warm_effort: float = 0.1
    few_new: float = 0.2
    # Fitters to leave out, by name.
    without: frozenset[str] = frozenset()
    # Each goal defines its own config. Any that are listed here take the place of the defaults.
    goals: tuple[object, ...] = ()

    def of_goal(self, kind: type[Settings]) -> Settings:
        return next((each for each in self.goals if isinstance(each, kind)), None) or kind()

    def with_effort(self, effort: float) -> "FitConfig":
        """Shorten every search and chain. An effort of 1 changes nothing."""
        gp, matern = (
            replace(
                each,
                evaluations=round(each.evaluations * (1 + effort) / 2),
                small_fit_factor=each.small_fit_factor**effort,
            )
            for each in (self.gp, self.matern)
        )
        return replace(self.with_chains(effort), gp=gp, matern=matern)

    def interim(self) -> "FitConfig":
        """The networks' posterior places the next round, so they are always sampled."""
        brief = self.with_effort(self.interim_effort)
        gp, bnn = replace(brief.gp, retuned_runs=0), replace(brief.bnn, fewest_runs=0, finest=0)
        return replace(brief, gp=gp, bnn=bnn)

    def with_chains(self, share: float) -> "FitConfig":
        names = ("burn", "held_out_steps", "final_steps")
        steps = {name: max(round(getattr(self.bnn, name) * share), 50) for name in names}
        return replace(self, bnn=replace(self.bnn, **steps))


FULL = FitConfig()
# For trying the service out, and for tests whose subject is not the fit. It is less accurate, and
# says so: its error is validated in the same way.
QUICK = replace(
    FULL.with_effort(0.1),
    gp=replace(FULL.gp, evaluations=40, small_fit_factor=1, retuned_runs=0),
    distil=replace(FULL.distil, fewest_inputs=10**6),
    without=frozenset({"matern_process"}),
)
