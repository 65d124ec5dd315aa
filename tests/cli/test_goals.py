from dataclasses import replace

import pytest

from ridgeprobe import Box, InvalidInput, ServiceError
from ridgeprobe.client.questions import limit_of
from ridgeprobe.client.signature import Signature
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.asking import QuestionFlags, with_goal
from ridgeprobe_cli.stating import Ties, read_job
from tests.support import jobs

T = {"name": "T", "size": 3, "axis": {"name": "time", "values": [0, 0.5, 2]}}
SIGNATURE = Signature.of({"domain": {"dim": 1}, "outputs": ["peak", "mass", T]})


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("lift>=.9", {"lower": 0.9}),
        ("-1e3 > lift", {"upper": -1000}),
        ("2 ≥ lift ≥ 1", {"lower": 1, "upper": 2}),
    ],
)
def test_limits_as_people_write_them(text, limit):
    assert limit_of(text) == {"output": "lift", **limit}


@pytest.mark.parametrize(
    "text",
    ["lift", "lift = 1", "lift > drag", "1 < lift > 2", "lift > 0,9", "lift => 1", "lift > nan"],
)
def test_other_limits_are_refused(text):
    with pytest.raises(InvalidInput, match=r"write the limit|has a NaN"):
        limit_of(text)


def goal_of(**flags):
    return QuestionFlags(**dict.fromkeys(QuestionFlags.__dataclass_fields__) | flags).question(
        SIGNATURE, Reading()
    )


def test_one_question_at_a_time():
    assert goal_of(below=["peak=-1e2"]) == {"kind": "probability", "output": "peak", "below": -100}
    for flags in ({"above": ["1"], "minimize": ["peak"]}, {"above": ["1", "2"]}):
        with pytest.raises(InvalidInput, match="give one of"):
            goal_of(**flags)


def test_a_questions_options_and_its_json():
    assert goal_of(above=["1"], crashes="fail")["crashes"] == "fail"
    both = {"kind": "pareto", "minimize": ["mass"], "maximize": ["peak"], "subject_to": []}
    assert goal_of(minimize=["mass"], maximize=["peak"]) == both
    assert goal_of(minimize=["mass"], over=["w, t", "h"])["over"] == ["w", "t", "h"]
    assert goal_of(probability=["peak > 1 or max(T) > 2"])["event"] == "peak > 1 or max(T) > 2"
    statistics = goal_of(estimate=["mean(peak)", "std(mass)"], within=0.1)
    assert (statistics["of"], statistics["within"]) == (["mean(peak)", "std(mass)"], 0.1)
    assert goal_of(goal=['{"kind": "accuracy"}']) == {"kind": "accuracy"}
    for flags in ({"crashes": "fail"}, {"over": ["w"]}, {"within": 0.1}, {"goal": ["{kind}"]}):
        with pytest.raises(InvalidInput, match=r"needs --|give a JSON object"):
            goal_of(**flags)


def test_a_job_is_asked_one_question_after_another(client, served, tmp_path):
    square = Box([0, 0], [1, 1], names=["a", "b"])
    with pytest.raises(ServiceError, match="no answer yet"):
        client.create(square, 9, goal={"kind": "probability", "above": 1}).answer()
    first = client.optimum(
        lambda x: x, square, 16, outputs=["y", "z"], maximize="y", subject_to="z >= 0.5", seed=0
    )
    job = client.job(first.job)
    assert first.values["y"] == 1 and job.status().answer == first.text
    served("extend", job.id, "--above", "z=0.9", "--budget", job.status().runs.done)
    assert "The probability that z is above 0.9 is 0." in served(
        "answer", job.id, "-o", "points.csv"
    )
    assert (
        job.answer().probability == pytest.approx(0.1, rel=0.03)
        and job.model("y").answer.kind == "probability"
    )
    assert (tmp_path / "points.csv").read_text().startswith("a,b\n")
    job.extend(goal={"kind": "accuracy"})
    assert "no goal" in served("answer", job.id, code=1)


@pytest.mark.parametrize(
    "text",
    [
        "name,lower,upper,chosen\nw,1,4,yes\nload,0,1,no\nt,1,4,YES\n",
        "Chosen;Name;Min;Max\nx;w;1;4\n;load;0;1\nx;t;1;4\n",
        "name,distribution,lower,upper,mean,std,chosen\nw,uniform,1,4,,,1\n"
        "load,normal,,,5,1,0\nt,uniform,1,4,,,TRUE\n",
    ],
)
def test_a_table_marks_the_inputs_that_are_chosen(text, tmp_path):
    (path := tmp_path / "inputs.csv").write_text(text)
    stated = read_job(path, Reading(), Ties())
    assert stated["domain"].labels == ["w", "load", "t"]
    flags = QuestionFlags(**dict.fromkeys(QuestionFlags.__dataclass_fields__))
    assert with_goal(stated, flags, Reading()).keys() == {"domain"}
    for over, expected in ((None, ["w", "t"]), (["t"], ["t"])):
        asked = replace(flags, minimize=["mean(y)"], over=over)
        assert with_goal(stated, asked, Reading())["goal"]["over"] == expected
    path.write_text("name,lower,upper,chosen\nw,1,4,perhaps\n")
    with pytest.raises(InvalidInput, match="neither yes nor no"):
        read_job(path, Reading(), Ties())


def test_a_limit_may_hold_a_comparison_of_its_own():
    text = "probability(stress > `a<b` or max(T) >= 9)"
    assert limit_of(f"{text} <= 1e-3") == {"output": text, "upper": 1e-3}
    assert limit_of("1 < w * (t - 1) < 2") == {"output": "w * (t - 1)", "lower": 1, "upper": 2}


def test_what_a_crash_counts_as_can_be_said_later(served, client):
    goal = {"kind": "probability", "event": "y > 3.2 or y < 2.8"}
    job = client.create(jobs.BOX, 10, goal=goal)
    served("extend", job.id, "--crashes", "safe")
    assert job.status().spec["goal"] == goal | {"crashes": "safe"}
