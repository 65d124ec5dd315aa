"""Choose between an output and its logarithm, and likewise for its inputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.fitters.gp.single import SCOUTED_ROWS, scouting
from ridgeprobe.fitting.observations import Observations, is_constant
from ridgeprobe.posterior.summary import FEW_HELD_OUT
from ridgeprobe.problem.spec import AnyDomain
from ridgeprobe.subspace.findings import Ridge

# With fewer runs than this, any parameterisation fits them alike.
FEWEST_RUNS = 3


def has_logarithm(values: Vector, levels: Sequence[float]) -> bool:
    return bool(min([values.min(), *levels]) > 0)


def choose_scales(
    observations: Observations,
    points: Matrix,
    domains: Sequence[AnyDomain],
    ridge: Ridge | None,
    rng: Generator,
    config: FitConfig,
) -> tuple[AnyDomain, bool]:
    """Return the best of the parameterisations ``domains``, and whether to take the logarithm.

    A sum is smoothest in the user's units, and a product in logarithms. So each choice is judged by
    the marginal likelihood of a quick fit, as a density of the values themselves. The observations
    are in the first of the domains, and ``points`` are theirs in the user's units.
    """
    values = observations.y
    if len(values) < FEWEST_RUNS or is_constant(values):
        return domains[0], False
    low, high = np.quantile(values, [0.05, 0.95])
    wide = len(values) >= FEW_HELD_OUT and high >= config.scales.wide_ratio * low
    # A grid's and an additive link's values were chosen on the output's own scale.
    free = ridge is None or (ridge.grid is None and ridge.additive is None)
    logarithms = [False]
    if wide and free and has_logarithm(values, observations.levels):
        logarithms.append(True)
    # A ridge stays in the coordinates that it was found in.
    domains = domains[:1] if ridge else domains
    choices = [(domain, logarithmic) for domain in domains for logarithmic in logarithms]
    if len(choices) == 1:
        return choices[0]

    rows = rng.permutation(len(values))[:SCOUTED_ROWS]
    some, most = observations.only(rows), config.scales.inputs
    screening = replace(config.selection, screen_above=most, screen_to=most)
    inputs = input_features(some.standardised()[0], screening)
    # With warps of its own, a fit would do about as well in any parameterisation.
    gp = scouting(replace(config.gp, input_warp_spread=0) if len(domains) > 1 else config.gp)

    def cost(choice: tuple[AnyDomain, bool]) -> float:
        domain, logarithmic = choice
        unit = domain.to_unit(points[rows])
        features = replace(inputs, spans=None).within(domain.spans)
        features = ridge_features(ridge.basis, unit) if ridge else features
        standard, transform = some.at(features.of(unit)).standardised(logarithmic)
        log_jacobian = np.log(transform.stretch(some.y)).sum()
        return float(MarginalLikelihood(standard, gp)(tune(standard, rng, gp))[0] + log_jacobian)

    return min(choices, key=cost)
