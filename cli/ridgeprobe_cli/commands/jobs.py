"""Commands that look at jobs, and steer them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer, echo

from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli import options as o

if TYPE_CHECKING:
    from ridgeprobe.client.jobs import RemoteJob

app = Typer()


@app.command(epilog=o.examples("jobs", "jobs --server http://127.0.0.1:8000 --json"))
def jobs(server: o.Server = None, data: o.Data = None, json: o.Json = False) -> None:
    """List jobs, the newest first."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        found = list(client.jobs())
    rows = [
        {name: job[name] or "" for name in ("id", "name", "state", "inputs")}
        | {"runs": job["runs"]["done"], "failed": job["runs"]["failed"], "budget": job["budget"]}
        | {"created (UTC)": job["created_at"][:16].replace("T", " ")}
        for job in found
    ]
    echo(printing.as_json(found) if json else printing.table(rows, "There are no jobs."))


@app.command(epilog=o.examples("status JOB"))
def status(job: o.Job, server: o.Server = None, data: o.Data = None, json: o.Json = False) -> None:
    """Show a job's progress, warnings and latest models."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        printing.show_job(client.job(job), json)


@app.command(epilog=o.examples("runs JOB -o runs.csv"))
def runs(
    job: o.Job,
    file: Annotated[Path | None, Option("-o", "--to", help="By default, standard output.")] = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Write every run, exact to the bit, with the causes of failures."""
    from ridgeprobe.problem.spreadsheet import RunColumns
    from ridgeprobe_cli import connecting, file_exchange, printing

    with connecting.connected(server, data) as client:
        columns = RunColumns.of(spec := file_exchange.spec_of(client.job(job).status()))
        if file:
            file_exchange.check_spent(client.job(job), file, spec)
        found = list(client.job(job).runs())
    if file or not json:
        printing.show_rows([columns.header, *map(columns.cells, found)], file)
    if json:
        echo(printing.as_json(found))


@app.command(epilog=o.examples("finish JOB"))
def finish(job: o.Job, server: o.Server = None, data: o.Data = None, json: o.Json = False) -> None:
    """Stop asking, and fit the best model from the runs so far."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data, working=True) as client:
        (remote := client.job(job)).finish()
        ended = remote.wait()
        printing.show_job(remote, json)
    printing.exit_if_failed(ended)


@app.command(
    epilog=o.examples(
        "extend JOB --budget 600",
        "extend JOB --budget 400 --above 250",
        "evaluate JOB --python solver:drag",
    )
)
def extend(
    job: o.Job,
    budget: Annotated[int | None, Option(min=0, help="The new total.")] = None,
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
    accuracy: Annotated[
        bool, Option("--accuracy", help="Drop the goal, for an accurate model.")
    ] = False,
    decimal: o.Decimal = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Set a job's budget, or ask it another question. It carries on from the runs it has."""
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import asking, connecting, printing

    question = asking.QuestionFlags.among(locals())
    if budget is None and not (accuracy or any(vars(question).values())):
        raise BadParameter("give it, a question, or both", param_hint="--budget")
    if accuracy and any(vars(question).values()):
        raise BadParameter("give it or a question, not both", param_hint="--accuracy")
    with connecting.connected(server, data) as client:
        signature = (remote := client.job(job))._signature()
        # Without new data, the predictions are of the calibration that the job has.
        requests = None if match else question.predictions(signature) or None
        question = question if match else replace(question, predict_at=None)
        asked = remote.status().spec.get("goal") or {}
        given = {name for name, flag in vars(question).items() if flag}
        if given == {"crashes"} and asked.get("kind") in ("probability", "statistics"):
            stated = asked | {"crashes": crashes}
        else:
            stated = question.question(signature, Reading(decimal))
        stated = stated or ({"kind": "accuracy"} if accuracy else None)
        printing.show_status(remote.extend(budget, stated, requests), json)


@app.command(epilog=o.examples("answer JOB", "answer JOB -o posterior.csv"))
def answer(
    job: o.Job,
    file: Annotated[
        Path | None, Option("-o", "--to", dir_okay=False, help="Write its points to this table.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(dir_okay=False, help="Write a calibration's predictions to this table.")
    ] = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Print the latest answer to a job's question."""
    from ridgeprobe.client.http import ANSWER_WARNINGS
    from ridgeprobe.problem.questions import no_answer
    from ridgeprobe_cli import answers, connecting, file_exchange, printing

    with connecting.connected(server, data, working=True) as client:
        status = (remote := client.job(job)).wait(["learning"])
        if not status.answer:
            raise InvalidInput(no_answer(status.spec.get("goal", {}).get("kind")))
        found, inputs = remote.answer(), remote._signature().inputs
        if file:
            file_exchange.write_answer(remote, file, found.written(inputs))
        if predictions:
            if found.kind != "calibration" or not found.predictions:
                raise InvalidInput("--predictions: there are none: calibrate with --predict-at")
            file_exchange.write_answer(remote, predictions, found.written_predictions())
    echo(found.model_dump_json(indent=2) if json else answers.described(found, inputs))
    for warning in (w for w in status.warnings if w.code in ANSWER_WARNINGS):
        echo(printing.printable(f"warning: {warning.message}"), err=True)


@app.command(epilog=o.examples("requeue JOB 17 18 19", "requeue JOB --failed"))
def requeue(
    job: o.Job,
    ids: Annotated[list[int] | None, Argument(help="The ids of points.")] = None,
    failed: Annotated[bool, Option("--failed", help="Every run that lacks an output.")] = False,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Set results aside, and hand their points out again."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        lost = _failed_ids(client.job(job)) if failed else []
        printing.show_status(client.job(job).requeue([*(ids or ()), *lost]), json)


def _failed_ids(job: "RemoteJob") -> list[int]:
    """A run has also failed if it gave a value that is stated, or was found, to mean failure."""
    status, outputs = job.status(), job._signature().outputs
    failures = {name: set(status.spec["failure_values"] or ()) for name in outputs}
    for name in status.models:
        failures[name].update(job.model(name).summary.failures.values)

    def lacks(name: str, value: float | list[float] | None) -> bool:
        return value is None or set(value if isinstance(value, list) else [value]) <= failures[name]

    asked = (run for run in job.runs() if run.purpose != "observed")
    return [run.id for run in asked if any(map(lacks, outputs, run.outputs or ()))]


@app.command(epilog=o.examples("cancel JOB"))
def cancel(job: o.Job, server: o.Server = None, data: o.Data = None, json: o.Json = False) -> None:
    """Stop a job. Its runs and models are kept."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        printing.show_status(client.job(job).cancel(), json)


@app.command(epilog=o.examples("delete JOB --force"))
def delete(
    job: o.Job,
    force: Annotated[bool, Option("--force", help="Even if it is live or has runs.")] = False,
    server: o.Server = None,
    data: o.Data = None,
) -> None:
    """Remove a job with its runs and models, for good."""
    from ridgeprobe_cli import connecting

    with connecting.connected(server, data) as client:
        client.job(job).delete(force)
    echo(f"Deleted job {job}.")
