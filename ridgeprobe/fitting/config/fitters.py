"""The settings of each kind of fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LogNormal:
    """The prior of a positive hyperparameter: the mean and deviation of its logarithm."""

    mean: float
    spread: float


@dataclass(frozen=True)
class MetricConfig:
    """How far inputs act together with those that stand near them: see ``gp/metric.py``."""

    # The weights of an input's neighbours and of all the inputs, where its own is 1.
    neighbours: LogNormal = LogNormal(-1, 1.5)
    common: LogNormal = LogNormal(-1.5, 1.5)
    # About how many places away a neighbour still acts with it, and still matters as much as it.
    reach: LogNormal = LogNormal(1, 1)
    relevance_reach: LogNormal = LogNormal(-1, 1.5)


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
    # A metric that mixes the inputs, in place of a relevance for each. It suits no polynomials.
    metric: MetricConfig | None = None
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
    # With at most this many runs, and a median fold that errs by less than this, the final search
    # is taken on without each part of a fold.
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
    # Above so many inputs, polynomials stop at degree 3, here and in a goal's fits.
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
