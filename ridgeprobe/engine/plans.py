"""What a job would cost, before any run is spent, and whether it can be done at all."""

from dataclasses import asdict
from typing import Annotated

from pydantic import ConfigDict, Field

from ridgeprobe.acquisition import rounds
from ridgeprobe.base import limits
from ridgeprobe.base.fields import Dimension, Notice, Number, Rank, Record, validated
from ridgeprobe.engine.patch import in_patch
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.summary import Stated
from ridgeprobe.problem.questions.calibration import Calibration
from ridgeprobe.problem.spec import Extension, LowRank, Spec
from ridgeprobe.strategies import STRATEGIES, costs, scheme
from ridgeprobe.subspace.theory import paper_bounds

Constant = Annotated[Number, Field(ge=1e-12, le=1e12)]
# Relative noise above which forward differences no longer show a rank, for d = 100.
NOISY = 5e-5


class PlanRequest(Record):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": 200, "rank": 2}]})

    inputs: Dimension = Field(description="d, the number of free inputs.")
    rank: Rank = 1
    noise: Annotated[Number, Field(ge=0, le=1e6)] = Field(
        0, description="The noise's standard deviation over the output's."
    )
    conditioning: Constant = Field(1 / 16, description="α; the default is the logistic function's.")
    smoothness: Constant = Field(1, description="C₂, a bound on g and its first two derivatives.")
    error: Constant = Field(0.01, description="δ, the uniform error for Theorem 2.")


class Cost(Stated):
    strategy: str
    least: int = Field(description="The smallest budget that can work.")
    advised: int
    note: str


class PaperBounds(Stated):
    centres: int = Field(description="m_X by eq. 5.1.")
    measurements: int = Field(description="m_Φ by eq. 5.1.")
    runs: int
    step_for_subspace: float = Field(description="The largest ε by Lemma 2.")
    step_for_error: float = Field(description="The largest ε by Theorem 2.")
    applies: bool = Field(description="Whether m_Φ < m_X·d, which the proofs assume.")


class Plan(Stated):
    floor: int = Field(description="k(d − k): no method needs fewer runs without sparsity.")
    strategies: list[Cost]
    paper: PaperBounds


def plan(request: PlanRequest) -> Plan:
    dim, rank = request.inputs, request.rank
    if rank > dim:
        raise InvalidInput(f"rank: {rank} is above the {dim} inputs: lower it")
    link = 2 * rounds.LINK_RUNS_PER_DIRECTION * rank
    least = costs.anchor_runs(dim, rank)
    advised = least + link
    note = "A sketch, a gradient at each of k anchors, and runs for the link."
    if request.noise > NOISY:
        least = max(least, (4 * rank + 4) * dim + costs.link_runs(rank))
        advised = max(costs.NOISY_RUNS_PER_INPUT, 8 * rank) * dim + link
        note = "This noise calls for long central steps, 2d runs a gradient."
    elif request.noise > NOISY / 1e4:
        advised += dim
        note += " Noise costs one gradient more."
    options = LowRank(kind="low_rank")
    small, large = (
        scheme.scheme_runs(scheme.sized(options, dim, rank, centres))
        for centres in (rank + 2, max(scheme.PAPER_CENTRES, 3 * rank))
    )
    spread = max(3, 3 * rank) * dim + link
    bounds = paper_bounds(dim, rank, request.conditioning, request.smoothness, request.error)
    rows = [
        (
            "auto",
            0,
            spread
            if request.noise > NOISY
            else max(advised, 10 * costs.sketch_runs(rank + 2, dim)),
            "Takes the cheaper of the next two that the runs allow.",
        ),
        ("anchor", least, advised, note),
        ("regression", 0, spread, "A rule of thumb: its error falls steadily with more runs."),
        ("low_rank", small + costs.link_runs(rank), large + link, "m_X(m_Φ + 1) runs, with `als`."),
    ]
    return Plan(
        floor=rank * (dim - rank),
        strategies=[Cost(strategy=s, least=a, advised=b, note=n) for s, a, b, n in rows],
        paper=PaperBounds(**asdict(bounds)),
    )


def extended(spec: Spec, extension: Extension, observations: int) -> Spec:
    """Return the spec with a new budget or goal, or refuse them. See also :func:`admit_goal`."""
    goal = extension.goal or spec.goal
    if extension.predict_at is not None:
        if not isinstance(goal, Calibration):
            raise InvalidInput("predict_at: only a calibration takes it: ask the job's models")
        goal = validated(Calibration, dict(goal) | {"predict_at": extension.predict_at})
    budget = spec.budget if extension.budget is None else extension.budget
    before, spec = spec.goal, spec.replace(budget=budget, goal=goal)
    spec.check_room(observations)
    if goal and goal is not before:
        try:
            goal.check(spec.scope)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
    return spec


def only_requests(before: Spec, after: Spec) -> bool:
    """Whether an extension asks for nothing but other predictions, which take no runs."""
    if not (isinstance(after.goal, Calibration) and before.goal) or after.goal is before.goal:
        return False
    same = after.goal.without_requests() == before.goal.without_requests()
    return same and after.goal.predict_at is not None and after.budget <= before.budget


def admit_goal(spec: Spec) -> Spec:
    """Refuse a goal that this domain does not allow. With constraints this runs a solver."""
    if spec.goal:
        spec.goal.admit(spec.scope)
    return spec


def admit(spec: Spec) -> Spec:
    """Refuse a job that cannot work, or fill in its strategy's options.

    With constraints this runs a solver and burns chains in, which can take a minute.
    """
    try:
        spec = spec.replace(domain=spec.domain.admitted())
    except ValueError as error:
        raise InvalidInput(f"domain: {error}") from None
    seen = spec
    if spec.strategy.kind in ("anchor", "low_rank") and (patch := spec.domain.patch):
        seen = in_patch(spec, patch)
    admit_goal(spec)
    return spec.replace(strategy=STRATEGIES[spec.strategy.kind].admit(seen).strategy)


def check_budget(spec: Spec, observations: int) -> list[Notice]:
    """Refuse a job with no runs, or too many to hold, and warn of one with few."""
    dim, rank = spec.free_inputs, spec.largest_rank
    if not spec.budget and not observations:
        raise InvalidInput("budget: with 0 there is nothing to fit: raise it, or add observations")
    spec.check_room(observations)
    needed = costs.anchor_runs(dim, 1 if spec.layout.curves else rank or 1)
    enough = costs.link_runs(1) if spec.gradients else min(needed, limits.BUDGET)
    asks_less = spec.base or (spec.goal and spec.goal.kind != "accuracy")
    runs = spec.budget + observations
    if runs < enough and not (asks_less or spec.strategy.kind == "low_rank"):
        message = (
            f"{runs} runs are few for {dim} inputs: unless only a handful of inputs matter, expect "
            f"a rough model below {enough}."
        )
        return [Notice(code="small_budget", message=message)]
    return []
