"""Commands for simulators that no network reaches: points and results travel as files."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from ridgeprobe_cli import options as o
from ridgeprobe_cli.commands.learning import check_budget, job_options

app = Typer()


@app.command(epilog=o.examples("create inputs.csv --budget 500 --output drag --parallelism 100"))
def create(
    bounds: o.Bounds,
    budget: o.JobBudget = None,
    correlations: o.Correlations = None,
    correlation_measure: o.CorrelationMeasure = None,
    constraints: o.Constraints = None,
    groups: o.Groups = False,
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
    parallelism: Annotated[int | None, Option(help="How many runs you can make at once.")] = None,
    name: o.Name = None,
    tolerance: o.Tolerance = None,
    rank: o.Rank = None,
    noise: o.Noise = None,
    failure_values: o.FailureValues = None,
    no_failure_values: o.NoFailureValues = False,
    strategy: o.Strategy = "auto",
    gradients: o.Gradients = False,
    seed: o.Seed = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Create a job for `evaluate`, or `ask` and `tell`, and print its id."""
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import asking, connecting, printing, stating

    check_budget(bounds, budget)
    fields = job_options(
        outputs=stating.outputs_of(outputs, curves, axis),
        parallelism=parallelism, name=name, tolerance=tolerance, rank=rank,
        noise=noise, strategy=strategy, gradients=gradients, seed=seed, budget=budget,
        failure_values=failure_values, no_failure_values=no_failure_values,
    )  # fmt: skip
    ties = stating.Ties(correlations, constraints, groups, correlation_measure)
    fields = stating.whole_job(bounds, Reading(decimal, sheet), ties, fields)
    question = asking.QuestionFlags.among(locals())
    fields = asking.with_goal(fields, question, Reading(decimal))
    with connecting.connected(server, data) as client:
        fields |= stating.sources_of(client, fields.get("outputs"), runs_from, base)
        status = client.create(**fields).status()
    for warning in status["warnings"]:
        echo(printing.printable(f"warning: {warning['message']}"), err=True)
    echo(printing.as_json(status) if json else status["id"])


@app.command(epilog=o.examples("ask JOB -o points.csv", "ask JOB -o points.xlsx --max-points 50"))
def ask(
    job: o.Job,
    file: Annotated[Path, Option("-o", "--to", dir_okay=False, help="A .csv, .tsv or .xlsx file.")],
    max_points: Annotated[int | None, Option(min=1, help="By default, all that wait.")] = None,
    lease_days: Annotated[
        float, Option(min=0.001, max=366, help="After this, untold points are handed out again.")
    ] = 30,
    again: Annotated[
        bool, Option("--again", help="Also write the points that are already out.")
    ] = False,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Write the next points to a file, with an empty column for each output."""
    from ridgeprobe_cli import connecting, file_exchange, printing

    printing.check_folder(file)
    with connecting.connected(server, data, working=True) as client:
        count = file_exchange.ask(client.job(job), file, max_points, lease_days * 86_400, again)
        status = client.job(job).status()
    if json:
        echo(printing.as_json({"points": count, "state": status["state"], "runs": status["runs"]}))
    elif count:
        echo(f"Wrote {count} points to {file}.")
    elif status["state"] == "sampling":
        out = status["runs"]["leased"]
        echo(f"No new points: {out} are out. Tell their results, or list them with --again.")
    else:
        echo(f"No more points.\n{printing.job_fields(status)}")
    printing.exit_if_failed(status)


@app.command(epilog=o.examples("tell JOB results.csv"))
def tell(
    job: o.Job,
    results: o.Table,
    ignore: Annotated[list[str] | None, Option(help="Columns to leave out, unread.")] = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Store results from a table of ids and outputs.

    A blank result is not run yet; `nan` or `failed` is a failed run. Telling twice does no harm.
    """
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import connecting, file_exchange, printing

    with connecting.connected(server, data, working=True) as client:
        receipt = file_exchange.tell(
            client.job(job), results, Reading(decimal, sheet), ignore or ()
        )
        if not server:
            # The command's own workers stop when it does.
            client.job(job).wait(["learning"])
    if json:
        echo(printing.as_json(receipt))
        return
    echo(
        "Stored {accepted} results ({failed} failed runs in the file); {repeated} were stored "
        "before, and {blank} rows are blank.".format(**receipt)
    )
    if conflicts := receipt["conflicts"]:
        echo(f"These ids already had other values, which stay in use: {conflicts}", err=True)
