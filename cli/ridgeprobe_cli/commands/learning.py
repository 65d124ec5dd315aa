"""Commands that make a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option, Typer, echo

from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli import options as o

app = Typer()
Columns = list[str] | None


def job_options(no_failure_values: bool = False, **given: Any) -> dict[str, Any]:
    """Return the fields of a job that the user set."""
    if no_failure_values:
        if given["failure_values"]:
            raise InvalidInput("give --failure-value or --no-failure-values, not both")
        given["failure_values"] = []
    if "strategy" in given:
        given["strategy"] = {"kind": given["strategy"]}
    return {name: value for name, value in given.items() if value is not None}


def check_budget(bounds: Path, budget: int | None) -> None:
    if budget is None and bounds.suffix.lower() not in (".toml", ".json"):
        raise BadParameter("it is required, unless a job file has it", param_hint="--budget")


@app.command(epilog=o.examples("demo"))
def demo(
    report: Annotated[Path, Option(dir_okay=False, help="The report's file.")] = Path(
        "ridgeprobe-demo.html"
    ),
    budget: o.Budget = 300,
    seed: Annotated[int, Option(min=0, help="Another gives other runs.")] = 0,
    server: o.Server = None,
    json: o.Json = False,
) -> None:
    """Learn a 100-input flow solver over HTTP, in about a minute."""
    from ridgeprobe_cli.demo.walkthrough import run

    run(report, budget, seed, server, json)


@app.command(
    epilog=o.examples(
        "learn inputs.csv --budget 300 --python solver:drag --report drag.html",
        "learn inputs.csv --budget 300 -j 8 --timeout 3600 --command ./solve {inputs}",
        "learn inputs.csv --budget 300 --template deck.inp.tmpl --command solver -- -i deck.inp",
        "learn inputs.csv --budget 300 --output lift --output drag --dakota --command ./driver",
        "learn inputs.csv --budget 300 --umbridge http://localhost:4242",
        "learn inputs.csv --budget 300 --constraint 'steel + resin = 1' --python mix:strength",
        "learn inputs.csv --budget 200 --curve T=300 --axis time=0..6 --python solver:history",
        "learn inputs.csv --budget 40 --base COARSE_JOB --python solver:fine",
        "learn inputs.csv --budget 200 --above 250 --python solver:stress",
        "learn inputs.csv --budget 120 --output drag --output lift --minimize drag "
        "--subject-to 'lift >= 0.9' --command ./solve",
        "learn inputs.csv --budget 150 --curve T=300 --match data.csv --python solver:history",
        "learn job.toml --python mix:strength",
    )
)
def learn(
    bounds: o.Bounds,
    words: o.Words = None,
    budget: o.JobBudget = None,
    correlations: o.Correlations = None,
    correlation_measure: o.CorrelationMeasure = None,
    constraints: o.Constraints = None,
    groups: o.Groups = False,
    python: o.Python = None,
    program: o.Program = None,
    umbridge: o.UMBridge = None,
    slots: o.Slots = 1,
    timeout: o.Timeout = None,
    outputs: o.Outputs = None,
    curves: o.Curves = None,
    axis: o.Axis = None,
    above: o.Above = None,
    below: o.Below = None,
    probability: o.Probability = None,
    crashes: o.Crashes = None,
    estimate: o.Estimate = None,
    within: o.Within = None,
    minimize: o.Minimize = None,
    maximize: o.Maximize = None,
    subject_to: o.SubjectTo = None,
    over: o.Over = None,
    match: o.Match = None,
    match_std: o.MatchStd = None,
    relative: o.Relative = False,
    no_discrepancy: o.NoDiscrepancy = False,
    predict_at: o.PredictAt = None,
    goal: o.Goal = None,
    runs_from: o.RunsFrom = None,
    base: o.Base = None,
    save: o.Save = None,
    report: o.Report = None,
    name: o.Name = None,
    tolerance: o.Tolerance = None,
    rank: o.Rank = None,
    noise: o.Noise = None,
    failure_values: o.FailureValues = None,
    no_failure_values: o.NoFailureValues = False,
    strategy: o.Strategy = "auto",
    gradients: o.Gradients = False,
    seed: o.Seed = None,
    fresh: Annotated[bool, Option("--fresh", help="Do not resume an interrupted job.")] = False,
    templates: o.Templates = None,
    copies: o.Copies = None,
    result: o.Result = None,
    dakota: o.Dakota = False,
    dakota_format: o.DakotaFormat = None,
    keep: o.Keep = False,
    umbridge_model: o.UMBridgeModel = None,
    umbridge_config: o.UMBridgeConfig = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Run a simulator, and learn a model of it or answer a question.

    After an interruption, the same command carries on with the same job.
    """
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import asking, connecting, printing, simulating, stating

    check_budget(bounds, budget)
    printing.check_writable(save, report)
    flags = simulating.SimulatorFlags(
        python, program, words, templates, copies, result, dakota, keep,
        umbridge, umbridge_model, umbridge_config, timeout, dakota_format,
    )  # fmt: skip
    fields = job_options(
        outputs=stating.outputs_of(outputs, curves, axis),
        budget=budget, name=name, tolerance=tolerance, rank=rank, noise=noise,
        strategy=strategy, gradients=gradients, seed=seed,
        failure_values=failure_values, no_failure_values=no_failure_values,
    )  # fmt: skip
    ties = stating.Ties(correlations, constraints, groups, correlation_measure)
    fields = stating.whole_job(bounds, Reading(decimal, sheet), ties, fields)
    question = asking.QuestionFlags.among(locals())
    fields = asking.with_goal(fields, question, Reading(decimal))
    with (
        simulating.started(flags, data) as simulator,
        connecting.connected(server, data, working=True) as client,
    ):
        fields |= stating.sources_of(client, fields.get("outputs"), runs_from, base)
        job = client.run(simulator, workers=slots, resume=not fresh, **fields)
        printing.show_job(job, json, save, report)


@app.command(epilog=o.examples("evaluate JOB --server http://head:8000 -j 16 --command ./solve"))
def evaluate(
    job: o.Job,
    words: o.Words = None,
    python: o.Python = None,
    program: o.Program = None,
    umbridge: o.UMBridge = None,
    slots: o.Slots = 1,
    timeout: o.Timeout = None,
    templates: o.Templates = None,
    copies: o.Copies = None,
    result: o.Result = None,
    dakota: o.Dakota = False,
    dakota_format: o.DakotaFormat = None,
    keep: o.Keep = False,
    umbridge_model: o.UMBridgeModel = None,
    umbridge_config: o.UMBridgeConfig = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Make runs for an existing job, from any machine, until it ends."""
    from ridgeprobe_cli import connecting, printing, simulating

    flags = simulating.SimulatorFlags(
        python, program, words, templates, copies, result, dakota, keep,
        umbridge, umbridge_model, umbridge_config, timeout, dakota_format,
    )  # fmt: skip
    with (
        simulating.started(flags, data) as simulator,
        connecting.connected(server, data, working=True) as client,
    ):
        runs = client.evaluate(job, simulator, workers=slots)
        status = client.job(job).status()
    made = f"{printing.job_fields(status)}\nMade {runs} runs here."
    echo(printing.as_json(status | {"evaluated": runs}) if json else made)
    printing.exit_if_failed(status)


@app.command(
    epilog=o.examples(
        "fit runs.csv --output drag --ignore lift --report drag.html",
        "fit runs.xlsx --output Pmax --bounds inputs.csv --gradients 'd*'",
        "fit wide.csv --output 'T=t0..t299'",
        "fit plain.txt --input 1..7 --output 8",
    )
)
def fit(
    runs: o.Table,
    outputs: Annotated[
        Columns,
        Option(
            "--output",
            help="By default, the last column. A curve is NAME=COLUMNS, or NAME=COLUMNS:33x33.",
        ),
    ] = None,
    inputs: Annotated[Columns, Option("--input", help="By default, the other numbers.")] = None,
    ignore: Annotated[Columns, Option(help="Columns to leave out, such as other outputs.")] = None,
    gradients: Annotated[Columns, Option(help="Gradient columns, in the inputs' order.")] = None,
    unit_gradients: Annotated[
        bool, Option("--unit-gradients", help="The gradients are for inputs scaled to [-1, 1].")
    ] = False,
    log: Annotated[Columns, Option(help="Inputs on a log scale.")] = None,
    linear: Annotated[
        Columns, Option(help="Inputs to keep on a linear scale, even if they span decades.")
    ] = None,
    bounds: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="The inputs' bounds or distributions, as for `learn`."
        ),
    ] = None,
    choices: Annotated[Columns, Option("--choice", help="Inputs whose values are levels.")] = None,
    correlations: o.Correlations = None,
    correlation_measure: o.CorrelationMeasure = None,
    constraints: o.Constraints = None,
    groups: o.Groups = False,
    runs_from: o.RunsFrom = None,
    base: o.Base = None,
    save: o.Save = None,
    report: o.Report = None,
    name: o.Name = None,
    rank: o.Rank = None,
    noise: o.Noise = None,
    failure_values: o.FailureValues = None,
    no_failure_values: o.NoFailureValues = False,
    seed: o.Seed = 0,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Fit a model to runs that you already have.

    Give a column by name or by position from 1, and several as a,b or first..last or 'x*'.
    """
    from ridgeprobe.client.progress import showing
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import connecting, printing, stating
    from ridgeprobe_cli.tables.runs import Choice, read_runs

    choice = Choice(
        outputs or (),
        inputs or (),
        ignore or (),
        gradients or (),
        log or (),
        linear or (),
        unit_gradients,
        choices or (),
    )
    ties = stating.Ties(groups=groups, measure=correlation_measure)
    domain = stating.read_job(bounds, Reading(decimal), ties)["domain"] if bounds else None
    fields = read_runs(runs, Reading(decimal, sheet), choice, domain)
    ties = stating.Ties(correlations, constraints, measure=correlation_measure)
    fields["domain"] = ties.applied(fields["domain"])
    fields |= job_options(
        no_failure_values,
        name=name,
        rank=rank,
        noise=noise,
        seed=seed,
        failure_values=failure_values,
    )
    printing.check_writable(save, report)
    with connecting.connected(server, data, working=True) as client:
        fields |= stating.sources_of(client, fields["outputs"], runs_from, base)
        job = client.create(budget=0, **fields)
        with showing(job):
            status = job.wait()
        printing.show_job(job, json, save, report)
    printing.exit_if_failed(status)


@app.command(epilog=o.examples("plan --inputs 200 --rank 2", "plan --inputs 100 --noise 0.01"))
def plan(
    inputs: Annotated[int, Option(help="How many inputs the simulator has.")],
    rank: Annotated[int, Option(help="How many directions matter.")] = 1,
    noise: Annotated[float, Option(help="The noise's standard deviation over the output's.")] = 0,
    conditioning: Annotated[
        float | None, Option(help="Tyagi and Cevher's α: the last direction's mean squared slope.")
    ] = None,
    smoothness: Annotated[
        float | None, Option(help="Their C₂: a bound on the link's derivatives.")
    ] = None,
    error: Annotated[float | None, Option(help="Their δ: the largest error allowed.")] = None,
    server: o.Server = None,
    json: o.Json = False,
) -> None:
    """Say what each strategy would cost, before any run is spent."""
    from ridgeprobe.base.fields import validated
    from ridgeprobe.client.http import Client
    from ridgeprobe.engine import plans
    from ridgeprobe_cli import printing

    request = job_options(
        inputs=inputs, rank=rank, noise=noise,
        conditioning=conditioning, smoothness=smoothness, error=error,
    )  # fmt: skip
    if server:
        with Client(server) as client:
            found = dict(client.plan(**request))
    else:
        found = plans.plan(validated(plans.PlanRequest, request)).model_dump()
    echo(printing.as_json(found) if json else printing.plan_text(found))
