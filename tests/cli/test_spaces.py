"""Spaces in files, on the command line and through the service."""

import csv
import json
import sys

import numpy as np
import openpyxl
import pytest
from SALib.util import read_param_file, scale_samples

import ridgeprobe
from ridgeprobe import Box, Input, InvalidInput, Space
from ridgeprobe.client import dakota
from ridgeprobe.client.signature import Signature
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.stating import Ties, read_job
from tests.support.tables import read_bounds

LEVELS = ["bare", "=1+1", "oil; $(hot)"]
SPACE = Space(
    {
        "finish": ["bare", "painted"],
        "load": Input("gumbel", mean=1500, std=350.5),
        "steel": (0, 1),
        "resin": (0, 1),
        "ribs": range(2, 10),
        "g": 9.81,
    }
)
TABLE = """name,distribution,mean,std,lower,upper,levels
finish,choice,,,,,bare; painted
load,gumbel,1500,350.5
steel,uniform,,,0,1
resin,uniform,,,0,1
ribs,integer,,,2,9
g,fixed,9.81
"""
SPELLINGS = {
    "plain": TABLE,
    "titled, with units": """Bracket study
Variable;Type;Distribution;Min;Max;Mean [SI];Std. dev.;Values;Unit
finish;Categorical;;-;-;-;-;"bare, painted";-
load;continuous;Gumbel;;;1500;350,5;;N

steel;continuous;;0;1;0,5;;;-
resin;real;Uniform;0;1
ribs;int;uniform;2;9
g;constant;;;;9,81;;;m/s2
""",
    "in brackets": """input\tdist
finish\tchoice(bare, painted)
load\tGumbel(mean=1500, std=350.5)
steel\tuniform(0, 1)
resin\tuniform(lower=0, upper=1)
ribs\tinteger(2, 9)
g\tfixed(9.81)
""",
}
TOML = """budget = 40
outputs = ["mass"]
constraints = ["steel + resin = 1"]
correlation = ["load, steel = 0.3"]

[inputs]
finish = ["bare", "painted"]
load = { kind = "gumbel", mean = 1500, std = 350.5 }
steel = { kind = "uniform", lower = 0, upper = 1 }
resin = { kind = "uniform", lower = 0, upper = 1 }
ribs = { kind = "integer", lower = 2, upper = 9 }
g = 9.81
"""


def read(tmp_path, text, **options):
    (tmp_path / "inputs.csv").write_text(text)
    return read_bounds(tmp_path / "inputs.csv", Reading(), **options)


@pytest.mark.quick
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_of_distributions_reads_alike_however_it_is_written(tmp_path, spelling):
    assert read(tmp_path, SPELLINGS[spelling]) == SPACE


@pytest.mark.quick
@pytest.mark.parametrize(
    ("cell", "levels"),
    [
        ("0.125; 0.250; 1.000", [0.125, 0.25, 1]),
        ("0,5 | 1,5", [0.5, 1.5]),
        ("007; 010", ["007", "010"]),
        ("[0/90]; [45/-45]", ["[0/90]", "[45/-45]"]),
        ("['a', 'b c']", ["a", "b c"]),
        ('1/2"; 3/4"', ['1/2"', '3/4"']),
    ],
)
def test_levels_are_read_as_written(tmp_path, cell, levels):
    text = f"name\tkind\tlevels\tmean\tCoV [%]\nc\tchoice\t{cell}\nE\tlognormal\t\t20\t10"
    choice, modulus = read(tmp_path, text).inputs
    assert choice.levels == levels and modulus.std == 2


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "name,distribution,mean,COV\n-,-,[kN],[%]\nload,normal,100,10",
        "name,distribution,mean,cov (percent)\nload,normal,100,10",
        "name;distribution;mean;cov\nunit;;kN;percent\nload;normal;100;10",
        "name,distribution,mean,cov\n# ,,kN,%\nload,normal,100,10",
        "name,distribution,mean,cov [-]\nload,normal,100,0.1",
        "name,distribution,mean (μ),std (σ)\nload,normal,100,10",
        "name,distribution,mean (°C),std (K)\nload,normal,100,10",
        "name,distribution,mean [%],std [%]\nload,normal,100,10",
        "name,distribution,mean (kN),std [kN],lower (mm)\nload,normal,100,10",
        "# name,distribution,mean,std\nload,normal,100,10",
        "# name,lower,upper,group,dist\nload,100,10,NA,norm",
        "#name lower upper group dist\nload 100 10 NA norm",
    ],
)
def test_units_and_comments_above_a_distribution(tmp_path, text):
    assert read(tmp_path, text) == Space({"load": Input("normal", mean=100, std=10)})


@pytest.mark.quick
@pytest.mark.parametrize(
    "line",
    [
        'constraint = ["steel <= 0.5"]',
        'limits = ["steel<=0.5"]',
        'correlations = ["load, steel = 0.3"]',
        "tolerence = 0.01",
        "Seed = 3",
        "above = 250",
        "failure-values = [-1, -2, -3]",
    ],
)
def test_a_field_of_the_job_is_never_taken_for_an_input(tmp_path, line):
    (tmp_path / "job.toml").write_text(TOML + line)
    with pytest.raises(InvalidInput, match="stands among the inputs"):
        read_job(tmp_path / "job.toml", Reading(), Ties())
    (tmp_path / "job.toml").write_text(TOML + 'nose = ["r<5", "flat"]')
    assert read_job(tmp_path / "job.toml", Reading(), Ties())["domain"].labels[-1] == "nose"


@pytest.mark.quick
def test_a_key_that_comes_twice_is_refused(tmp_path):
    (tmp_path / "job.json").write_text('{"inputs": {"a": [1, 2, 3], "a": [4, 5, 6]}}')
    with pytest.raises(InvalidInput, match=r"job\.json: the key 'a' comes twice"):
        read_job(tmp_path / "job.json", Reading(), Ties())


@pytest.mark.quick
def test_a_workbook_reads_alike(tmp_path):
    book = openpyxl.Workbook()
    for row in csv.reader(TABLE.splitlines()):
        book.active.append([float(cell) if cell[:1].isdigit() else cell or None for cell in row])
    book.save(tmp_path / "inputs.xlsx")
    assert read_bounds(tmp_path / "inputs.xlsx", Reading()) == SPACE


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,dist,mu,sigma\na,lognormal,1,2", "row 2: 'mu' could be the logarithm's"),
        ("name,dist\na,lognormal(1; 2)", r"write it as lognormal\(mean="),
        ("name,dist,p1,p2\na,normal,1,2", "row 2: input 'a': .* add `mean`"),
        ("name,dist,mean,std\na,normal,1,2\nb,cauchy,1,2", "row 3: 'cauchy' is none of"),
        ("name,dist,mean,std\na,normal,1,2\nb\n", "row 3"),
        ("name,dist,mean,std\na,normal,1,2\na,normal,1,2", "'a' twice"),
        ("name,dist,mean,std,cov\na,normal,1,2,0.1", "row 2: .*`std` or"),
        ("name,type,dist,mean,std\na,int,normal,1,2", "both integer and normal"),
        ("name,type,min,max,step\na,int,0,8,2", "'step': it cannot be honoured"),
        ("name,type,min,max,scale\na,int,0,8,\nb,real,1,9,cubic", "'cubic'"),
        ("name,type,levels\na,choice,x,y,z", "row 2: it has 5 cells"),
        ("name,dist,mean,std (%)\na,normal,200,10", "in its own units"),
        ("name,dist,mean (ln),std (ln)\na,lognormal,1,1", "of the input itself"),
        ("name,dist,mean,std,lower\na,normal,1,1,#REF!", "'#REF!' is not a number"),
        ("name,dist,mean,std,trunc_min\na,normal,1,1,0", "cannot be honoured"),
        ("name,dist,mean,std,min,max\na,normal,1,1\nTotal,,,,2,10", "summary"),
        ('name,dist,mean\na,"normal(1, 4)",7', "disagree on `mean`"),
        ("name;dist\na;normal(1,5)", "may be a decimal mark"),
        ('name,dist\na,"N(1, 4)"', "row 2: 'N.* is none of"),
        ("name,dist,mean (GPa),std (MPa)\nE,normal,210,5000", "row 2: .* in GPa and in MPa"),
        ("name,dist,mean,std\n-,-,GPa,MPa\nE,normal,210,5000", "row 3: .* in GPa and in MPa"),
        ("name,dist,mean,std\n,,,[%]\nE,normal,210,5", "in % and in its own units"),
        ("name,dist,mean,std (percent)\nE,normal,210,5", "in % and in its own units"),
        ("name,dist,mean,unit,std,unit\nE,normal,210,GPa,5000,MPa", "in GPa and in MPa"),
        ("name,dist,mean [m],std,max [mm]\nt,normal,2,1,9", "in m and in mm"),
        ("name,dist,mean,cov [kN]\nF,normal,100,10", "as a share or in %, not in kN"),
        ("name,lower (mm),upper (m)\nspan,1,2", "row 2: .* in m and in mm"),
        ("name\tdist\tmean\tstd\nF\tnormal\t1.500\t350", "1.5 or 1500"),
        ("name\tdist\nF\tnormal(1,500; 350)", "1500 or 1.5"),
        ("name;dist\nF;normal(1.500 | 350)", "1.5 or 1500"),
        ('name,dist\nF,"normal(mean=1,500, std=350)"', "may be a decimal mark"),
        ('name,dist,levels\nn,choice,"1,200; 2,400"', "1200 or 1.2"),
        ('name,dist,levels\nn,choice,"1,200 2,400"', "may be a decimal mark"),
        ("name\tdist\tlevels\nn\tchoice\t1,5, 2,6", "may be a decimal mark"),
        ("name\tdist\tlevels\tvalue\nn\tchoice\t1,5\ng\tfixed\t\t9,81", "may be a decimal mark"),
        ('name,dist\na,"truncnorm(-2, 2)"', r"normal\(mean=…, std=…, lower=…, upper=…"),
        ('name,dist\na,"triang(0.1, 0.3, 0.5)"', r"write it as triangular\(lower="),
        ('name,dist\na,"normal(mean=1, mean=2)"', "write it as"),
        ("name,dist,mean,std\na,truncnorm,0,1", "it is truncated"),
        ("a 0 1 g truncnorm\nb 0 1 h unif", "row 1: SALib has no 'truncnorm'"),
    ],
)
def test_a_doubtful_table_is_refused_at_its_place(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(tmp_path, text)


@pytest.mark.quick
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_salib_file_means_what_it_does_to_salib(tmp_path):
    text = "a 1 2 g unif\nb 1 9 g logunif\nc 5 2 h norm\nd 1 0.4 h lognorm\ne 3 0.25 i triang\n"
    space, shares = (
        read(tmp_path, text + "f 1.5 4 NA weibull\n"),
        np.linspace(0.01, 0.99, 9)[:, None],
    )
    theirs = scale_samples(np.tile(shares, 6), read_param_file(tmp_path / "inputs.csv"))
    assert space.joint.marginals.quantiles(shares) == pytest.approx(theirs, rel=1e-9)
    assert space.distribution.groups == {"g": [0, 1], "h": [2, 3], "i": [4], "f": [5]}
    uniform = "a 0 1 g\nb 0 1 g\nc 0 1 h\n"
    assert isinstance(read(tmp_path, uniform), Box)
    assert read(tmp_path, uniform, groups=True).distribution.groups == {"g": [0, 1], "h": [2]}


@pytest.mark.quick
def test_a_job_file_and_options_state_the_same_space(tmp_path):
    (tmp_path / "job.toml").write_text(TOML, encoding="utf-8-sig")
    (tmp_path / "inputs.csv").write_text(TABLE)
    ties = Ties(["load, steel = 0.3"], ["steel + resin = 1"])
    job = read_job(tmp_path / "job.toml", Reading(), Ties())
    assert job["budget"] == 40
    assert job["domain"] == read_job(tmp_path / "inputs.csv", Reading(), ties)["domain"]
    (tmp_path / "job.toml").write_text(TOML + 'constraints = ["steel <= 0.5"]')
    with pytest.raises(InvalidInput, match="`constraints` stands among the inputs"):
        read_job(tmp_path / "job.toml", Reading(), Ties())
    (tmp_path / "job.json").write_text('{"domain": {"kind": "ball", "dim": 3}, "budget": }')
    with pytest.raises(InvalidInput, match=r"job\.json: .*line 1"):
        read_job(tmp_path / "job.json", Reading(), Ties())


@pytest.mark.quick
def test_dakota_files_show_integers_and_levels():
    inputs = [
        {"name": "n", "kind": "integer"},
        {"name": "c", "kind": "choice", "levels": ["a", "b"]},
    ]
    signature, point = Signature.of({"domain": {"inputs": inputs}}), np.array([3.0, 1.0])
    standard, aprepro, text = (
        dakota.parameters(0, point, signature, each) for each in ("standard", "aprepro", "json")
    )
    assert standard.split()[2:6] == ["3", "n", "b", "c"] and '"b" }' in aprepro
    assert repr([each["value"] for each in json.loads(text)["variables"]]) == "[3, 'b']"


SOLVER = """import sys
deck = dict(line.rstrip("\\n").split(": ") for line in open("deck.txt"))
assert deck["finish"] == sys.argv[1] == input()
print(int(deck["ribs"]) + 2 * float(deck["steel"]) + len(deck["finish"]))
"""


def test_a_program_gets_levels_as_text_and_integers_as_integers(served, tmp_path):
    inputs = {"finish": LEVELS, "steel": {"kind": "uniform", "lower": 0, "upper": 1}}
    inputs["ribs"] = {"kind": "integer", "lower": 2, "upper": 9}
    (tmp_path / "job.json").write_text(json.dumps({"inputs": inputs, "budget": 30, "seed": 0}))
    (tmp_path / "deck.txt.tmpl").write_text("finish: {finish}\nribs: {ribs:2d}\nsteel: {steel}\n")
    (tmp_path / "solve.py").write_text(SOLVER)
    status = served.json(
        *("learn", "job.json", "--template", "deck.txt.tmpl", "--save", "m.npz"),
        *("--command", sys.executable, "solve.py", "{finish}"),
    )
    assert status["runs"]["failed"] == 0
    served("runs", status["id"], "-o", "runs.csv")
    assert "'=1+1" in (tmp_path / "runs.csv").read_text()
    predicted = served.json("predict", "m.npz", "runs.csv")["values"]
    with (tmp_path / "runs.csv").open() as file:
        assert predicted == pytest.approx([float(r["y"]) for r in csv.DictReader(file)], abs=0.01)
    summary = served.json("fit", "runs.csv", "--save", "again.npz")["summaries"]["y"]
    assert summary["domain"]["inputs"][0]["levels"] == sorted(LEVELS)
    point = {"finish": "=1+1", "steel": 0.5, "ribs": 4}
    assert ridgeprobe.load(tmp_path / "again.npz").predict(point) == pytest.approx(9, abs=0.05)
    told = served.json("fit", "runs.csv", "--bounds", "job.json")["summaries"]["y"]
    assert told["domain"]["inputs"][2]["kind"] == "integer" and told["error"]["nrmse"] < 0.02


def test_points_travel_as_a_file_and_a_changed_level_is_noticed(served, tmp_path):
    (tmp_path / "inputs.csv").write_text(TABLE)
    create = ["create", "inputs.csv", "--budget", 12, "--constraint"]
    assert "constraints: no values" in served(*create, "steel + resin = 3", code=1)
    job = served(*create, "steel + resin = 1").strip()
    served("ask", job, "-o", "points.csv")
    header, *rows = csv.reader((tmp_path / "points.csv").read_text().splitlines())
    assert {row[1] for row in rows} == {"bare", "painted"} and all(r[5].isdigit() for r in rows)
    text = "\n".join(map(",".join, [header, *([*row[:-1], row[3]] for row in rows)]))
    (tmp_path / "wrong.csv").write_text(text.replace("bare", "painted", 1))
    assert "has 'bare' here" in served("tell", job, "wrong.csv", code=1)
    (tmp_path / "points.csv").write_text(text.replace("bare", "Bare"))
    assert served.json("tell", job, "points.csv")["accepted"] == len(rows)


def test_python_sees_levels_where_http_carries_indices(client, service):
    space = Space({"gauge": [2, 3, 5], "finish": LEVELS, "ribs": range(1, 4), "t": (0, 1)})

    def f(x):
        return x["gauge"] * x["t"] + sum(range(x["ribs"])) + len(x["finish"])

    job = client.run(f, space, 60, seed=0, progress=False)
    run, model = next(job.runs()), job.status().models["y"]
    assert run.outputs == [f(dict(zip(space.labels, run.point, strict=True)))]
    served = service.http.post(f"/v1/models/{model}/predict", json={"points": [[2, 1, 3, 0.5]]})
    for value in (
        *served.json()["values"],
        *client.predict(model, [[5, "=1+1", 3, 0.5]]).mean,
        job.model().predict([5, "=1+1", 3, 0.5]),
    ):
        assert value == pytest.approx(9.5, abs=0.1)
    wrong = service.http.post(f"/v1/models/{model}/predict", json={"points": [[5, 1, 3, 0.5]]})
    assert wrong.status_code == 422 and "level's index" in wrong.text
    assert service.http.get(f"/v1/models/{model}/extremes").json()["maximum"]["point"] == [
        2,
        2,
        3,
        1,
    ]
    assert job.model().extremes().maximum.point == [5, LEVELS[2], 3, 1]
    assert "'=1+1" in service.http.get(f"/v1/jobs/{job.id}/runs?format=csv").text
    job.observe([[5, "bare", 1, 0.25]], [5.25])
    assert list(job.runs())[-1].point == [5, "bare", 1, 0.25]


def test_a_space_of_many_inputs_fits_in_a_request(client):
    job = client.create(Space([Input("normal", mean=0, std=1)] * 10_000), 100)
    assert job.ask(wait=60).points.shape == (1, 10_000)
    job.delete(force=True)
