"""The jobs that a release is frozen with. A later release adds cases, and changes none."""

from ridgeprobe import Box, Curve, Input, Space
from tests.releases import simulators

CUBE, SQUARE = Box([-1] * 12, [1] * 12), Box([-1, -1], [1, 1])
RATES = Box([0.5, 0.2], [2, 1.5], ["height", "rate"])
ANCHOR, REGRESSION = {"kind": "anchor"}, {"kind": "regression"}
LOW_RANK = {"kind": "low_rank", "centres": 3, "measurements": 40}
ENTRIES = {"kind": "low_rank", "sampling": "completion", "centres": 6, "measurements": 60}
HISTORY = Curve(name="T", axis={"name": "time", "values": simulators.TIMES})
SIX = list("abcdef")
# As JSON, since a later release may ask for more before it takes the correlation of `load`.
PART = {
    "kind": "space",
    "inputs": [
        {"name": "load", "kind": "lognormal", "mean": 10, "std": 8, "group": "physics"},
        {"name": "modulus", "kind": "lognormal", "mean": 2, "std": 1.5, "group": "physics"},
        {"name": "steel", "kind": "uniform", "lower": 0, "upper": 1},
        {"name": "resin", "kind": "uniform", "lower": 0, "upper": 1},
        {"name": "ribs", "kind": "integer", "lower": 2, "upper": 5},
        {"name": "finish", "kind": "choice", "levels": ["bare", "painted"]},
        {"name": "plies", "kind": "choice", "levels": [1, 2, 4], "weights": [2, 1, 1]},
        {"name": "gravity", "kind": "fixed", "value": 9.81},
    ],
    "correlation": [{"inputs": ["load", "modulus"], "value": -0.4}],
    "constraints": [{"weights": {"steel": 1, "resin": 1}, "lower": 1, "upper": 1}],
}
BAR = Space(
    {"load": Input("lognormal", mean=100, std=20), "area": Input("normal", mean=1, std=0.05)}
)
NORMALS = Space([Input("normal", mean=0, std=0.3)] * 2)
BLEND = Space([(0, 1)] * 12, constraints=["x0 + x1 + x2 = 1"])
STOCK = Space([range(31)] * 3, constraints=["2 * x0 + 3 * x1 + x2 = 40"])
PROBABILITY = {"domain": BAR, "budget": 70, "goal": {"kind": "probability", "above": 200}}
OPTIMUM = {
    "domain": SQUARE,
    "budget": 44,
    "parallelism": 4,
    "outputs": ["cost", "mass"],
    "goal": {
        "kind": "optimum",
        "minimize": "cost",
        "subject_to": [{"output": "mass", "upper": -0.1}],
    },
}
MEASURED = {"values": simulators.cooling([1.2, 0.7]).round(3).tolist(), "std": 0.02}
CALIBRATION = {
    "domain": RATES,
    "budget": 60,
    "outputs": [HISTORY],
    "goal": {"kind": "calibration", "data": {"T": MEASURED}},
}
QUESTIONS = {"probability": PROBABILITY, "optimum": OPTIMUM, "calibration": CALIBRATION}
# Each live job, and the phase in which it is stopped, with half of that phase's points told.
LIVE = {
    "auto": ({"budget": 260}, "sketch"),
    "anchor": ({"budget": 100, "strategy": ANCHOR}, "gradients"),
    "anchor-link": ({"budget": 100, "strategy": ANCHOR}, "link"),
    "two-outputs": ({"budget": 120, "strategy": ANCHOR, "outputs": ["a", "b"]}, "link"),
    "gradients": ({"budget": 30, "gradients": True}, "regression"),
    "regression": ({"domain": SQUARE, "budget": 20}, "regression"),
    "low_rank": ({"budget": 220, "rank": 1, "strategy": LOW_RANK}, "measurements"),
    "low_rank-grid": ({"budget": 220, "rank": 1, "strategy": LOW_RANK}, "grid"),
    "low_rank-link": ({"budget": 160, "rank": 1, "strategy": ENTRIES}, "link"),
}
LIVE_IN_SPACES = {
    "anchor-in-a-blend": ({"domain": BLEND, "budget": 100, "strategy": ANCHOR}, "gradients"),
    "integers": ({"domain": STOCK, "budget": 30, "strategy": REGRESSION}, "regression"),
}
TO_THE_END = {"tolerance": 1e-9}
# These are stopped in their second round of that phase, so that their saved state holds fits.
LIVE_AFTER_A_ROUND = {
    "space": ({"domain": PART, "budget": 70, "strategy": REGRESSION} | TO_THE_END, "regression"),
    "curve": ({"domain": RATES, "budget": 40, "outputs": ["peak", HISTORY]}, "regression"),
    "six-outputs": ({"domain": SQUARE, "budget": 40, "outputs": SIX}, "regression"),
    "on-a-base": ({"domain": SQUARE, "budget": 40} | TO_THE_END, "regression"),
    "probability": (PROBABILITY, "limit state"),
    "optimum": (OPTIMUM, "trust region"),
    "optimum-of-random-inputs": (
        {"domain": NORMALS, "budget": 30, "goal": {"kind": "optimum", "minimize": "y"}},
        "trust region",
    ),
    "calibration": (CALIBRATION, "posterior"),
}
# The calls that are interrupted with a result in their journal, by the name of their simulator.
JOURNALLED = {
    "ridge": {"domain": CUBE, "budget": 100, "strategy": ANCHOR, "seed": 1},
    "cooling": {"domain": RATES, "budget": 24, "outputs": [HISTORY], "seed": 1},
}
