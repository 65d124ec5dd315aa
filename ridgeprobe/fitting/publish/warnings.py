"""A model's warnings."""

from collections.abc import Iterator, Sequence

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.messages import listed
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.publish.structure import Structure
from ridgeprobe.posterior.summary import FEW_HELD_OUT, NO_STRUCTURE, ROUGH
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings

# Below this share of the leading eigenvalue, α is of the kind that falls as 1/d (Proposition 2).
SMALL_CONDITIONING = 0.02
# A good fit of the values leaves less than this share of the first few gradients unexplained.
GRADIENT_MISFIT, COMPARED = 0.7, 200
# A message lists at most this many names or ids.
LISTED = 20

# A warning's code, and its message after the output's name.
CodedMessage = tuple[str, str]


def model_warnings(
    job: JobContext, prepared: Prepared, fit: Fit, shape: Structure, conditioning: float
) -> list[Notice]:
    view = job.view
    found = (
        *_of_coverage(view, prepared, fit),
        *_of_fit(prepared, fit, shape, conditioning),
        *_of_values(view.sentinels.get(prepared.output, ()), job.findings, prepared),
    )
    name = view.spec.names[prepared.output]
    return [Notice(code=code, message=f"{name!r} {message}") for code, message in found]


def _of_coverage(view: JobView, prepared: Prepared, fit: Fit) -> Iterator[CodedMessage]:
    def names(inputs: Indices) -> str:
        return _some([view.domain.labels[index] for index in np.unique(view.domain.free[inputs])])

    if uneven := prepared.uneven:
        how = "crowd together"
        if len(uneven.lopsided):
            how = f"leave out much of the range of {names(uneven.lopsided)}"
        yield (
            "uneven_runs",
            f"has runs that {how}, so its error over the domain is unknown. The stated error holds "
            "only for points like the runs, while sensitivities are for "
            f"{view.domain.distribution.description}. Give the job a budget, or state "
            "where the inputs lie.",
        )
        if len(uneven.dependent):
            yield (
                "dependent_inputs",
                "has inputs that move together in its runs, so their effects cannot be told apart: "
                f"{names(uneven.dependent)}. Add runs that vary them apart, or leave some out.",
            )
    if fit.trend:
        cause, ratio = fit.trend
        what = "it" if cause == view.dim else names(np.array([cause]))
        yield (
            "uneven_error",
            f"errs {max(ratio, 1 / ratio):.1f} times more, relative to its band, where {what} is "
            f"{'high' if ratio > 1 else 'low'}. Its noise may be larger there: allow a wider band.",
        )


def _of_values(
    sentinels: Sequence[float], findings: Findings, prepared: Prepared
) -> Iterator[CodedMessage]:
    if sentinels:
        yield (
            "failure_value",
            f"was exactly {_some([f'{value:.15g}' for value in sentinels])} in several runs, far "
            "from its other values, so those runs count as failed. If they are real, set "
            "`failure_values` to an empty list (`--no-failure-values`).",
        )
    if outliers := sorted({*findings.outliers, *prepared.runs.outliers}):
        yield "wild_values", f"had outliers, asked again and left out: ids {_some(outliers)}."
    if prepared.suspects:
        yield (
            "suspect_values",
            "has values that the other runs contradict and no repeat has confirmed. They are left "
            f"out of the fit and of its error: ids {_some(prepared.suspects)}.",
        )


def _of_fit(
    prepared: Prepared, fit: Fit, shape: Structure, conditioning: float
) -> Iterator[CodedMessage]:
    error = fit.error
    if error is None:
        yield ("not_validated", "has too few runs to measure an error: do not rely on it.")
    elif error.nrmse == 0 and not len(shape.directions):
        yield ("constant_output", "had the same value in every run, give or take rounding.")
    elif error.of_model > NO_STRUCTURE:
        yield (
            "no_structure",
            f"shows little structure that these runs can find (error {error.of_model:.2f}, where "
            "guessing the mean gives 1). Do not rely on its directions or predictions.",
        )
    elif error.of_model > ROUGH:
        yield ("rough_fit", f"is fitted only roughly (error {error.of_model:.2f}): add runs.")
    if error is not None and error.nrmse > 0 and error.runs < FEW_HELD_OUT:
        yield ("few_held_out", f"has its error from only {error.runs} runs: it is uncertain.")
    if fit.ridge and len(shape.energies) and conditioning < SMALL_CONDITIONING * shape.energies[0]:
        yield (
            "ill_conditioned",
            f"has a small conditioning α, {conditioning / shape.energies[0]:.1g} of its leading "
            "eigenvalue: its last direction is the least certain, and noise would hide it first.",
        )
    if error and error.nrmse < ROUGH and _gradient_misfit(prepared, fit) > GRADIENT_MISFIT:
        yield (
            "gradients_disagree",
            "has gradients that its values contradict. Check their order, and that they are in "
            "the inputs' own units.",
        )


def _gradient_misfit(prepared: Prepared, fit: Fit) -> float:
    derivatives = prepared.observations.derivatives
    given = derivatives.gradients[:COMPARED]
    if len(given) < FEW_HELD_OUT or not given.any():
        return 0.0
    standard = fit.surrogate.gradients(prepared.observations.points[derivatives.rows[:COMPARED]])
    fitted = fit.predictor.scale * prepared.domain.tangent(standard, continuous=True)
    larger = max(np.linalg.norm(fitted), np.linalg.norm(given))
    return float(np.linalg.norm(fitted - given) / larger)


def _some(items: Sequence[object]) -> str:
    return listed(items, LISTED)
