"""The fits' settings, each with its reason. ``benchmarks/ablation.py`` switches ingredients off."""

from dataclasses import dataclass, replace
from typing import TypeVar

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class LogNormal:
    """The prior of a positive hyperparameter: the mean and deviation of its logarithm."""

    mean: float
    spread: float


@dataclass(frozen=True)
class GPConfig:
    """The Gaussian process. Inputs lie in [-1, 1], and the output has variance 1."""

    # The inverse length scale shared by all inputs, times √d: distances grow as √d.
    relevance: LogNormal = LogNormal(-1, 1.5)
    # The deviation of one input's log relevance from that, and of its polynomial's log variance.
    relevance_spread: float = 1.5
    additive_spread: float = 2.0
    # The variance of the term that joins the inputs: squared-exponential, or else Matérn 3/2.
    variance: LogNormal = LogNormal(0, 3)
    matern: bool = False
    # The variances of the one-input polynomials of degree 1 to 3, and the ratio between later ones.
    first_degrees: tuple[LogNormal, ...] = (LogNormal(-2, 3), LogNormal(-4, 3), LogNormal(-6, 3))
    degree_ratio: LogNormal = LogNormal(-2, 1)
    # Degree 7 follows two waves across the range. With many inputs it costs more than it repays.
    degrees: int = 7
    cubic_above_inputs: int = 200
    # High degrees run away in an unbounded input's tails, so they level off at 4 normal deviations.
    polynomial_limit: float | None = 1.3
    # The noise variances of values and of slopes. Most simulators have next to none.
    noise: LogNormal = LogNormal(-11, 6)
    slope_noise: LogNormal = LogNormal(-6, 5)
    # How freely each input, and the output, may bend towards its logarithm.
    input_warp_spread: float = 0.5
    output_warp_spread: float = 1.0
    # A solve is cubic in its rows. These caps keep a fit's cost level however many runs there are.
    tuning_rows: int = 450
    polishing_rows: int = 800
    conditioning_rows: int = 2000
    # Evaluations of the likelihood in one search. Few runs are cheap, and get up to this many times
    # as many: a search cut short makes some folds far worse than others.
    evaluations: int = 100
    small_fit_factor: float = 4
    # From long length scales a search can put waves down to noise, and stay there. With at most
    # this many inputs, one that ends with more noise than this is also tried from short ones.
    wavy_inputs: int = 12
    wavy_noise: float = 1e-3
    # Two modes tie within this many nats, and one is wrong if it errs this many times more.
    tie: float = 3
    wrong_mode: float = 2.5
    # With at most this many runs, and a median fold that errs by less than this, the final search is
    # taken on without each part of a fold.
    retuned_runs: int = 100
    retuned_error: float = 0.4
    # Those runs have still helped choose its mode, so its band is widened by this factor.
    retuned_optimism: float = 1.25
    # The prior never quite silences an input, and many idle ones add up to noise. Where all but
    # this share of the inputs hold under `idle` of the squared gradient, a fit without them
    # competes.
    pruned_share: float = 0.5
    idle: float = 1e-3
    pruning_inputs: int = 12
    # With fewer runs an input than `scarce`, the search may have lost its way among them. The
    # leading inputs, one to each `runs_per_input` runs, then compete whatever the rest hold.
    scarce: float = 2
    runs_per_input: int = 8


@dataclass(frozen=True)
class BNNConfig:
    """The Bayesian networks: two small layers on a few learnt directions."""

    # More of either slows the sampler, and few simulators show more directions to so few runs.
    directions: int = 8
    units: int = 12
    # The prior deviation of an input's log relevance: a few inputs may outweigh the rest.
    relevance_spread: float = 1.2
    # The prior size of the one-input squares, which take up curvature that no direction does.
    squares: float = 0.2
    output_warp_spread: float = 1.0
    # Steps of each chain: to burn in, without its fold, and then with every run.
    burn: int = 1400
    held_out_steps: int = 800
    final_steps: int = 1400
    # Chains are shorter in proportion below this many runs, down to the share `briefest`, unless
    # they then lead the other fits: with few runs they mostly serve to hedge those.
    full_runs: int = 300
    briefest: float = 0.3
    # With no more inputs than `directions` and fewer runs than this, they add nothing to a blend,
    # and keep it from passing through its runs.
    fewest_runs: int = 100
    # Beside a fit with less error than this, theirs is too large to earn them any share.
    finest: float = 0.005
    # Draws kept: a prediction costs in proportion to them.
    draws: int = 48
    # A draw that misses its own runs by this many times the median draw's miss is left out.
    divergent: float = 3
    # Runs and slopes together, beyond which one step of the sampler no longer fits in a cache.
    rows: int = 20_000
    # Below this rank a Gaussian process is by far the better link.
    link_rank: int = 5


@dataclass(frozen=True)
class SelectionConfig:
    """Cross-validation, and the blend that it chooses."""

    # Each fold costs a search. With fewer runs than `many_runs` every eligible one is held out,
    # and a Gaussian process predicts each of a fold's `parts` from all the other runs.
    folds: int = 5
    parts: int = 4
    many_runs: int = 280
    # Fits this close to the best share evenly in the blend, as far as few runs cannot tell them
    # apart: weights fitted to `trusted_runs` held-out runs count for half.
    close: float = 1.25
    trusted_runs: int = 60
    # Without a blend, the best fit is used alone.
    blend: bool = True
    # A member below this weight buys less accuracy than it costs in time.
    least_weight: float = 0.15
    # A fit to all the runs may differ from its folds' mean by this many of their errors.
    stray: float = 2.0
    # A ridge that errs by more than this must beat fits over all the inputs, which replace it only
    # if they err by less than the share `clearly` of it.
    ridge_good_enough: float = 0.005
    clearly: float = 0.8
    # Past this many inputs a Gaussian process, or a network with fewer runs than inputs, sees only
    # `screen_to` screened ones.
    screen_above: int = 400
    screen_to: int = 200
    # How many leading directions of known gradients become features, and how many carry slopes.
    gradient_features: int = 16
    slope_directions: int = 8


@dataclass(frozen=True)
class RefinementConfig:
    """The refinement of a regression's leading directions into an exact ridge."""

    # A Gaussian process is a close link only in few dimensions, and the directions' k(d - k)
    # degrees of freedom must leave it some of the runs.
    rank: int = 4
    freedom: float = 0.8
    # The first rank tried leaves out `tail` times the squared error, of the squared gradient.
    tail: float = 8
    # A trial on one fold must cut the error to this share, or the other folds are not tried.
    promise: float = 0.6
    # The prior size of a step's turn, in radians, and the likelihood's evaluations in a step.
    turn: float = 0.3
    evaluations: int = 12
    # It stops at an error of `exact`, or once two steps leave more than the share `progress` of it.
    steps: int = 25
    exact: float = 2e-5
    progress: float = 0.9
    # More runs than this, or than three to each unknown, would slow it and gain little.
    rows: int = 300


@dataclass(frozen=True)
class DistilConfig:
    """The small network that is taught a fit's values, to predict faster."""

    # With fewer inputs a fit is quick enough.
    fewest_inputs: int = 40
    # It must stay within this share of the fit's own error, which then grows by 3 % at most.
    fidelity: float = 0.25
    # None comes that close to a fit more accurate than this.
    hopeless_nrmse: float = 0.01
    # The least sizes and steps at which it passed on the benchmarks' simulators.
    directions: int = 32
    units: int = 80
    lessons: int = 32_768
    steps: int = 5000
    # Adam's rates. The layers that read every input start near their goal, and are easily shaken
    # off.
    rate: float = 0.02
    input_rate: float = 2e-4


@dataclass(frozen=True)
class SharedConfig:
    """The Gaussian process that a curve's principal components, or many outputs, share."""

    # Each fold costs a search, of this share of a scalar one's evaluations.
    folds: int = 4
    effort: float = 0.8
    # Components are kept down to this share of the first one's size, and up to this many.
    faintest: float = 1e-4
    components: int = 256
    # The shares of that size at which one tier of components ends. Each costs a Cholesky factor.
    tiers: tuple[float, ...] = (0.6, 0.15, 0.03, 0.005)
    # A component counts in the likelihood as this power of its size: the error is in the large.
    emphasis: float = 0.5
    # The belief that a component has its tier's variance counts as this many runs.
    scale_runs: float = 5
    # The directions that the kernel learns beside the inputs, and their prior length.
    directions: int = 4
    direction_size: float = 0.3
    cubic_above_inputs: int = 12
    # The leading mode is also fitted as a scalar, if it holds this share of the squared error.
    leading_share: float = 0.3
    # Beside the posterior's variance, a band has this share of its mean everywhere.
    even_share: float = 0.3
    # Up to this many scalar outputs are each fitted alone, in full. Of more, each also gets quick
    # fits of its own, from so many evaluations on so many runs.
    alone: int = 4
    own_evaluations: int = 25
    own_rows: int = 200
    # If those leave less than this share of the shared fit's error, it is fitted in full after all.
    clearly: float = 0.7


@dataclass(frozen=True)
class MultiFidelityConfig:
    """The fits that build on a base, the model of a cheaper simulator."""

    # How many of the base's leading directions a link sees beside its value.
    directions: int = 2
    # The Gauss-Newton steps that fit a gain on each of its inputs, and those gains' prior
    # deviation.
    gain_steps: int = 3
    gain_spread: float = 0.3
    # Inputs that move the base by less than this share of its spread also have a gain in common,
    # since a coarse mesh garbles fine detail alike.
    minor_share: float = 0.1
    # Gains take the base at most this many times as far as the domain does: polynomials run away.
    farthest: float = 1.25


@dataclass(frozen=True)
class ScalesConfig:
    """The choice between an output and its logarithm, and between parameterisations."""

    # A positive output's logarithm is tried if its highest twentieth is this many times its lowest.
    # Below that, a fit's own warp of the output can reach the logarithm.
    wide_ratio: float = 5
    # More inputs than this would slow the comparison, and hardly change it.
    inputs: int = 100


@dataclass(frozen=True)
class OutlierConfig:
    """The test for suspect values. A *range* is from their 10th percentile to their 90th."""

    fewest_runs: int = 20
    # An outlier's left-out error is this many typical errors. Honest misfit has heavy tails too: on
    # the benchmarks' simulators it stays below about ten.
    typical_errors: float = 14
    # A miss of less than this share of the range would do little harm.
    harmless: float = 0.1
    # Values this many ranges from the median are judged by a fit that was tuned without them.
    far: float = 3
    # Values this many from it would flatten every other in a fit, and are suspect at once.
    gross: float = 30
    # If a greater share of the runs than this disagrees, that is the simulator's own roughness.
    most_share: float = 0.1
    # Each pass tunes the fit again, without what the last one found.
    passes: int = 3
    # Once this many repeats have agreed, and none has not, surprising values are taken to be real.
    trusted_repeats: int = 1


@dataclass(frozen=True)
class NoiseConfig:
    """The fit of how runs scatter."""

    # Noise below this share of an output's range is taken to be even and normal, with no fit.
    faint: float = 1e-3
    # The mean and the noise are fitted in turn so many times, on at most so many rows.
    passes: int = 2
    rows: int = 800
    # The first fit takes this share of the replicates' variance as known, and learns the rest.
    first_share: float = 0.1
    # The deviation may be even, or grow as this power of a positive mean: ½ for a count, and 1 for
    # a relative error.
    powers: tuple[float, ...] = (0.0, 0.5, 0.75, 1.0, 1.25, 1.5)
    # Each way that it varies must explain the runs by this many nats.
    evidence: float = 3
    # The logarithm of its factor in the inputs, and the steps of Fisher scoring that fit that.
    gp: GPConfig = GPConfig(
        variance=LogNormal(-3, 2),
        first_degrees=(LogNormal(-3, 2), LogNormal(-5, 2), LogNormal(-7, 2)),
        degrees=2,
        noise=LogNormal(-5, 2),
        input_warp_spread=0,
        output_warp_spread=0,
        evaluations=25,
    )
    steps: int = 3
    # It is no more than the replicates allow with this confidence.
    roughness_level: float = 0.99
    # It is normal unless, among so many residuals, a term up to this degree is so many deviations
    # from 0.
    fewest_shaped: int = 30
    shape_degree: int = 5
    shape_deviations: float = 3


@dataclass(frozen=True)
class BandConfig:
    """The scaling of a posterior's band to its misses."""

    # A posterior with fitted hyperparameters is usually this much too narrow, which counts as much
    # as this many misses do. It moves their estimate by one standard error at most.
    usual_deviation: float = 1.5
    usual_runs: float = 30
    # Over the domain, a published band's RMS is at most this many times the stated error.
    widest: float = 2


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
    # A search anew takes this share of the main mode's runs from it, so many times.
    peeled: float = 0.1
    peels: int = 3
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
    # sooner, looks closer and lasts longer than a published fit's, and asks for few repeats at a time.
    outliers: OutlierConfig = OutlierConfig(fewest_runs=10, harmless=0.02, trusted_repeats=3)
    most_repeats: int = 2
    modes: ModesConfig = ModesConfig()
    # Of measurements, modes that vary by less than this many deviations cannot move a posterior.
    faintest_mode: float = 0.01
    most_modes: int = 40
    # The half of the runs that is nearest the data is also fitted alone, given this many an input.
    local_runs_per_input: int = 5
    # It takes no others that are over this many times as far off as those.
    local_factor: float = 2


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
    # An interim model only guides the next round, so its searches are this share as long.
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
