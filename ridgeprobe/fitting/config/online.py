"""The settings of the fits that steer a goal."""

from dataclasses import dataclass, replace

from ridgeprobe.fitting.config.fitters import GPConfig, LogNormal
from ridgeprobe.fitting.config.runs import BandConfig, OutlierConfig


@dataclass(frozen=True)
class ModesConfig:
    """The fits of hidden failure modes, and of where a simulator crashes. Costs are in nats."""

    # Such a boundary is first taken to be a plane, in perhaps a few inputs; and else to be curved.
    gp: GPConfig = GPConfig(
        variance=LogNormal(-5, 3),
        first_degrees=(LogNormal(-0.5, 1.5), LogNormal(-6, 3), LogNormal(-8, 3)),
        degrees=2,
        relevance_spread=0.7,
        input_warp_spread=0.3,
        output_warp_spread=0,
        evaluations=15,
    )
    curved: GPConfig = replace(
        gp,
        variance=LogNormal(0, 1.5),
        relevance=LogNormal(0.7, 1),
        first_degrees=(LogNormal(-1, 1.5), LogNormal(-1, 1.5), LogNormal(-8, 3)),
    )
    # A mode's margin is taken to range over this many times the size of those that have failed.
    headroom: float = 3
    # Its variances are multiplied by this: its few runs have also chosen its hyperparameters.
    gain: float = 2
    # The chance that a failing run is the first of a new mode, and the most modes that are sought.
    prior: float = 0.02
    most: int = 6
    # The degrees of freedom of a fit's misses, and the turns of fitting and moving the runs.
    freedom: float = 4
    sweeps: int = 5
    # A run that is above the main mode by less than this share of the usual margin belongs to it.
    harmless: float = 0.01
    # A hidden mode needs a failing run that lies this many deviations above the main one. At a far
    # probe, a rough fit of one mode can miss by 15.
    distinct: float = 25
    # A search anew takes this share of the main mode's runs from it, so many times.
    peeled: float = 0.1
    peels: int = 3
    # It also splits a hidden mode whose halves lie in directions with under this cosine.
    apart: float = 0.6
    # And it joins two if most of one's runs lie within so many deviations of the other's fit.
    alike: float = 3
    # The main fit doubts a safe run that it puts under this many deviations from failing.
    doubt: float = 2
    # A split, a region of crashes, or a boundary of another kind must explain the runs this much
    # better. A mode's values are trusted until it has this many.
    evidence: float = 2
    fewest_judged: int = 4


@dataclass(frozen=True)
class OnlineConfig:
    """The quick fits that steer a goal."""

    # A Gaussian process that is a plane or a bowl if the runs allow, with few hyperparameters.
    plain: GPConfig = GPConfig(
        variance=LogNormal(-4, 4),
        relevance_spread=0.3,
        additive_spread=0.5,
        degrees=3,
        input_warp_spread=0,
        wavy_inputs=0,
    )
    # The runs that they see: those nearest the limit state, the best run, or the data.
    rows: int = 450
    # With up to so many inputs, and so many runs to each, kernels are also tried on turned axes.
    turned_inputs: int = 30
    turned_runs_per_input: int = 3
    # With up to so many inputs, a switch of regime is tried if it divides a quadratic's residual
    # sum of squares by this gain.
    regime_inputs: int = 12
    regime_gain: float = 30
    # A search starts warm, with this many evaluations, until the runs have grown by this factor.
    evaluations: int = 20
    cold_growth: float = 1.5
    # So many of the latest forecasts judge a fit. The oldest has this share of the newest's weight.
    forecasts: int = 24
    oldest_weight: float = 0.3
    # Warm hyperparameters have hardly been fitted to the latest runs, so a band is usually right.
    band: BandConfig = BandConfig(usual_deviation=1, usual_runs=4)
    # Noise hides how a fit misses, so there its variances are multiplied by this instead.
    noisy_gain: float = 1.5
    # A miss counts as this many deviations at most.
    wildest: float = 10
    # A fit whose forecasts miss by up to this many times the best's is not ruled out. Nor, where
    # there are none to go by, is one that explains the runs by so many nats less.
    rival: float = 2
    rival_cost: float = 5
    # A run within this many deviations of its forecast needs no outlier test.
    unsurprising: float = 3
    # One wrong value can decide an answer, and a false alarm only costs a run. So the test starts
    # sooner, looks closer and lasts longer than a published fit's, and asks for few repeats at a
    # time.
    outliers: OutlierConfig = OutlierConfig(fewest_runs=10, harmless=0.02, trusted_repeats=3)
    most_repeats: int = 2
    modes: ModesConfig = ModesConfig()
    # Of measurements, modes that vary by less than this many deviations cannot move a posterior.
    faintest_mode: float = 0.01
    most_modes: int = 40
    # Their kernel learns a direction for each, up to so many.
    directions: int = 7
    # They are also fitted in these powers of the positive inputs: logarithms, and reciprocals.
    powers: tuple[float, ...] = (0, -1)
    # The half of the runs that is nearest the data is also fitted alone, given this many an input.
    local_runs_per_input: int = 5
    # It takes no others that are over this many times as far off as those.
    local_factor: float = 2
