"""The language of questions: what it means, and what it refuses."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ridgeprobe import Curve, InvalidInput, Learner, Space
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.parser import parse_estimate, parse_event
from ridgeprobe.problem.expressions.tokens import mentioned
from ridgeprobe.problem.spec import Spec

SPACE = Space({"w": (1, 4), "n": range(5), "finish": ["bare", "paint"], "ribs": [2, 4, 8]})
T = Curve(name="T", axis={"name": "time", "values": [0, 1, 3]})
OUTPUTS = ["stress", "tip sag", "max", T, Curve(name="field", shape=[2, 2])]
SCOPE = Spec(domain=SPACE, outputs=OUTPUTS, budget=9).scope
POINT = np.array([[2.0, 3, 1, 2]])
RUN = {"stress": [[5.0]], "tip sag": [[0.5]], "max": [[7.0]], "T": [[1.0, 5, 2]]}
RUN = {name: np.array(value) for name, value in (RUN | {"field": [[1.0, 2, 3, 6]]}).items()}


def value_of(text):
    left = parse_event(f"{text} > stress", SCOPE, "event").operands[0]
    return evaluate(left, POINT, RUN).item()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2.5e3 + .5 - 1.", 2499.5),
        ("1 - 2 - 3 + 4 * w / 8 / 2", -3.5),
        ("-w^2 + 2^-1 + 2^3^2", 508.5),
        ("w × 3 − 1", 5),
        ("abs(-stress) + sqrt(4) * exp(log(w))", 9),
        ("min(stress, w, 3) + max(`tip sag`, n)", 5),
        ("max + max(T)", 12),
        ("ribs", 8),
        ("min(T) + T[1]", 6),
        ("integral(T)", 10),
        ("average(T)", 10 / 3),
        ("average(field)", 3),
        ("max(abs(T - w * 2) / stress)", 0.6),
        ("max(min(T, 3))", 3),
        ("+".join(["w"] * 900), 1800),
    ],
)
def test_what_a_number_means(text, value):
    assert value_of(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("stress >= 5", True),
        ("stress > 5", False),
        ("4 ≤ stress", True),
        ("stress > 1 or w > 3 and n < 1", True),
        ("(stress > 1 or w > 3) and n < 1", False),
        ("stress > 1 and finish == 'paint' and ribs == 8 and n == 3", True),
        ('stress > 1 and "bare" == finish', False),
        ("log(-stress) < 0", False),
    ],
)
def test_what_a_condition_means(text, holds):
    assert evaluate(parse_event(text, SCOPE, "event"), POINT, RUN).item() is holds


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("w + Stres > 1", 5, "did you mean 'stress'"),
        ("tip_sag > 1", 1, "did you mean `tip sag`"),
        ("stress sag > 1", 8, "backquotes"),
        ("stress + 1", 1, "a number, where a condition is needed"),
        ("T > 1", 1, r"take its max"),
        ("stress[3] > 1", 1, "stress is a number, where a curve"),
        ("T[3] > 1", 3, "from 0 to 2"),
        ("T[n] > 1", 3, "whole number"),
        ("max(T + field) > 1", 9, "4 entries"),
        ("integral(field) > 1", 1, "no axis"),
        ("stress.real > 1", 7, "cannot stand here"),
        ("__import__('os') > 1", 1, "no function"),
        ("sqr(stress) > 1", 1, "did you mean 'sqrt'"),
        ("abs(stress, 2) > 1", 1, r"write it as abs\(y\)"),
        ("stress ** 2 > 1", 8, "power with \\^"),
        ("stress > 1 || w > 2", 12, "write or"),
        ("1 < stress < 2", 12, "join two comparisons"),
        ("stress > 0,5", 11, "cannot stand here"),
        ("stress > 5%", 11, "0.05"),
        ("stress > (1", 12, r"ends where \)"),
        ("`stress > 1", 1, "closing mark"),
        ("9 ^ 9 ^ 9 ^ 9 > stress", 5, "no finite number"),
        ("stress > 1e999", 10, "no finite number"),
        ("stress / (1 - 1) > 1", 11, "divides by 0"),
        ("stress == 1", 1, "== is for a choice"),
        ("stress > 1 and finish == 'Bare'", 26, "did you mean 'bare'"),
        ("finish > stress", 1, "one of its levels"),
        ("w > 2", 1, "names no output"),
        ("mean(stress) > 1", 1, "about one run"),
        ("(" * 900 + "stress" + ")" * 900 + " > 1", 34, "nested over 32"),
        ("-" * 900 + "stress > 1", 34, "nested over 32"),
    ],
)
def test_a_bad_event_is_refused_at_its_place(text, place, cause):
    with pytest.raises(InvalidInput, match=f"goal.event: at character {place} of .*{cause}"):
        Learner(SPACE, 9, outputs=OUTPUTS, goal={"kind": "probability", "event": text})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stress", "differs from run to run"),
        ("mean(stress) * w", "w differs"),
        ("mean(stress - mean(stress))", "within another"),
        ("mean(T)", "take its max"),
        ("stress > 1", "its probability"),
        ("probability(stress)", "a condition is needed"),
        ("quantile(stress, 95)", "from 0.001 to 0.999"),
        ("quantile(stress)", r"quantile\(y, 0.95\)"),
        ("mean(stress) + mean(2)", "is a constant"),
        ("mean(w)", "names no output"),
        ("x" * 2001, "2000"),
    ],
)
def test_a_bad_statistic_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=rf"goal.*\.of.1.*{cause}"):
        Learner(SPACE, 9, outputs=OUTPUTS, goal={"kind": "statistics", "of": ["std(max)", text]})


def test_only_the_outputs_that_are_named_are_needed():
    names = SCOPE.layout.names
    assert mentioned(["max(T) > `tip sag`", "stress > 1 and finish == 'field'"], names) == [
        "T",
        "tip sag",
        "stress",
    ]


ARITHMETIC = st.recursive(
    st.sampled_from(["w", "stress", "n", "1.5", "3"]),
    lambda inner: (
        st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("abs({}) ^ 2".format, inner)
    ),
    max_leaves=8,
)


@given(ARITHMETIC)
def test_arithmetic_is_pythons(text):
    try:
        expected = eval(text.replace("^", "**"), {"w": 2.0, "stress": 5.0, "n": 3.0})
    except ZeroDivisionError:
        assume(False)
    assert value_of(text) == pytest.approx(expected)


WORDS = [*"()[],+-*/^<>'`. ", "==", "1", "0.5", " or ", " and ", "T", "stress", "finish", "'bare'"]
WORDS += ["max(", "mean(", "quantile(", "probability(", "ribs"]


@given(st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_any_text_is_evaluated_or_refused_with_its_place(text):
    for parse in (parse_event, parse_estimate):
        try:
            term = parse(text, SCOPE, "field")
        except ValueError as error:
            assert str(error).startswith("field: at character ")
        else:
            assert parse is parse_estimate or evaluate(term, POINT, RUN).dtype == bool


@pytest.mark.parametrize(
    ("of", "cause"),
    [
        (["mean(" + "+".join(f"max(T + {n})" for n in range(65)) + ")"], "64 outputs and numbers"),
        (
            ["probability(" + " or ".join(f"stress > {n}" for n in range(17)) + ")"],
            "16 comparisons",
        ),
        (["mean(stress" + " + w" * 450 + ")"] * 4, "6000 characters"),
    ],
)
def test_a_goal_that_would_cost_too_much_is_refused(of, cause):
    with pytest.raises(InvalidInput, match=cause):
        Learner(SPACE, 9, outputs=OUTPUTS, goal={"kind": "statistics", "of": of})
