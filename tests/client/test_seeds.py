"""Every kind of simulator gets each run's own seed."""

import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridgeprobe import Box, Learner
from ridgeprobe.client.command import Command
from ridgeprobe.client.isolated import Isolated
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import Function, Task, outcome
from ridgeprobe.problem.seeds import run_seeds
from ridgeprobe.problem.spec import Spec
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.tables.results import read_told, write_points

TASK, ONE = Task(4, np.array([0.5]), 2**31 - 1), Signature(["a"], ["y"], False)
LINE = Box([0], [1])


@given(st.integers(0, 2**63 - 1))
def test_seeds_differ_and_fit_31_bits(job_seed):
    seeds = run_seeds(job_seed, np.arange(50_000))
    assert len(np.unique(seeds)) == 50_000 and seeds.min() >= 0 and seeds.max() < 2**31
    assert abs(np.corrcoef(seeds[1:], seeds[:-1])[0, 1]) < 0.03


def test_seeds_are_the_same_in_every_release():
    assert run_seeds(1, np.array([0, 1, 2_000_000])).tolist() == [851280517, 210672699, 937297626]


def test_a_point_keeps_its_seed_however_it_is_handed_out(client, service):
    job = client.create(LINE, 20, seed=5)
    first = job.ask(4, wait=20)
    job.give_back(first.id)
    again = client._transport.call("POST", f"/v1/jobs/{job.id}/batches", {"max_points": 4})
    listed = [run.seed for run in job.runs(include_open=True)][:4]
    assert first.seeds.tolist() == again["seeds"] == listed
    learner = Learner(LINE, 20, seed=5)
    assert learner.seeds(learner.ask(4)[0]).tolist() == listed
    job.cancel()


def test_a_function_gets_the_seed_only_if_it_asks(tmp_path, monkeypatch):
    def value(function):
        return outcome(Function(function), TASK, ONE)["value"][0]

    assert value(lambda x, seed: seed) == value(lambda x, *, seed=None: seed) == TASK.seed
    assert value(lambda x, seed=3: seed) == value(partial(lambda x, seed: seed, seed=3)) == 3
    assert value(max) == 0.5
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sim.py").write_text("def f(x, seed): return seed")
    isolated = Isolated("sim:f")
    try:
        assert outcome(isolated, TASK, ONE)["value"][0] == TASK.seed
    finally:
        isolated.stop()


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("print(sys.argv[1])", {}),
        ("print(os.environ['RIDGEPROBE_SEED'])", {}),
        ("print(open('deck').read().split()[1])", {"templates": ["deck.tmpl"]}),
        ("open(sys.argv[3], 'w').write(sys.argv[1])", {"dakota": True}),
    ],
)
def test_a_program_gets_the_seed(tmp_path, code, options):
    (tmp_path / "deck.tmpl").write_text("{a} {seed}")
    options = options | {"templates": [tmp_path / name for name in options.get("templates", ())]}
    command = Command(
        [sys.executable, "-c", f"import os, sys; {code}", "{seed}"], tmp_path, **options
    )
    command.check(ONE)
    assert outcome(command, TASK, ONE)["value"][0] == TASK.seed


def test_an_input_named_seed_keeps_its_name(tmp_path):
    command, named = Command(["echo", "{seed}"], tmp_path), Signature(["seed"], ["y"], False)
    command.check(named)
    assert outcome(command, TASK, named)["value"][0] == 0.5


@pytest.mark.parametrize("header", ["id,x0,seed,y\n", "id,x0,seed,drag\n", ""])
def test_a_files_seeds_are_never_taken_for_results(tmp_path, header):
    spec, path = Spec(domain=LINE, budget=9), tmp_path / "points.csv"
    write_points(path, spec, [(0, [0.5], 123_456_789)])
    assert path.read_text() == "id,x0,seed,y\n0,0.5,123456789,\n"
    path.write_text(f"{header}0,0.5,123456789,7.5\n")
    assert read_told(path, Reading(), spec).values.tolist() == [[7.5]]
