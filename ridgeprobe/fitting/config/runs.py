"""The settings of what is made of the runs: scales, outliers, noise, validation and the band."""

from dataclasses import dataclass

from ridgeprobe.fitting.config.fitters import GPConfig, LogNormal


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
    passes: int = 3
    rows: int = 800
    # The first fit takes this share of the replicates' variance as known, and learns the rest.
    first_share: float = 0.1
    # The deviation may be even, or grow as this power of the mean: ½ for a count, and 1 for
    # a relative error.
    powers: tuple[float, ...] = (0.5, 0.75, 1.0, 1.25, 1.5)
    # The mean is taken from 0, or from so many of its ranges beyond either of its ends.
    origins: tuple[float, ...] = (0.02, 0.1, 0.4)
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
    steps: int = 5
    # It is no more than the replicates allow with this confidence.
    roughness_level: float = 0.99
    # A variance over this many times what they allow is mostly the pilot's misfit.
    misfit: float = 2
    # Where it is over this many times the replicates' variance, a fit with theirs is tried as well.
    disputed: float = 4
    # It is normal unless, among so many residuals, a term up to this degree is so many deviations
    # from 0.
    fewest_shaped: int = 30
    shape_degree: int = 5
    shape_deviations: float = 2.5
    # Noise that looks normal may still not be. It keeps this share of a fitted shape's doubt.
    normal_doubt: float = 0.4


@dataclass(frozen=True)
class SelectionConfig:
    """Cross-validation, and the blend that it chooses."""

    # Each fold costs a search. With fewer runs than `many_runs` every eligible one is held out,
    # or half of them if features are learnt, and a Gaussian process predicts each of a fold's
    # `parts` from all the other runs.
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
class BandConfig:
    """The scaling of a posterior's band to its misses."""

    # A posterior with fitted hyperparameters is usually this much too narrow, which counts as much
    # as this many misses do. It moves their estimate by one standard error at most.
    usual_deviation: float = 1.5
    usual_runs: float = 30
    # Over the domain, a published band's RMS is at most this many times the stated error.
    widest: float = 2
