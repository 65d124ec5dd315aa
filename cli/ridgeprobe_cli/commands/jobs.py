"""Commands that look at jobs, and steer them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from ridgeprobe_cli import options as o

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
    if json:
        echo(printing.as_json(found))
    else:
        printing.show_rows([columns.header, *map(columns.cells, found)], file)


@app.command(epilog=o.examples("finish JOB"))
def finish(job: o.Job, server: o.Server = None, data: o.Data = None, json: o.Json = False) -> None:
    """Stop asking, and fit the best model from the runs so far."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data, working=True) as client:
        (remote := client.job(job)).finish()
        ended = remote.wait()
        printing.show_job(remote, json)
    printing.exit_if_failed(ended)


@app.command(epilog=o.examples("extend JOB --budget 600", "evaluate JOB --python solver:drag"))
def extend(
    job: o.Job,
    budget: Annotated[int, Option(min=0, help="The new total.")],
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Set a job's budget, so that it carries on from the runs it has."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        printing.show_status(client.job(job).extend(budget), json)


@app.command(epilog=o.examples("requeue JOB 17 18 19", "requeue JOB --failed"))
def requeue(
    job: o.Job,
    ids: Annotated[list[int] | None, Argument(help="The ids of points.")] = None,
    failed: Annotated[bool, Option("--failed", help="Every failed run.")] = False,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Set results aside, and hand their points out again."""
    from ridgeprobe_cli import connecting, printing

    with connecting.connected(server, data) as client:
        runs = client.job(job).runs() if failed else ()
        lost = [r["id"] for r in runs if r["status"] == "failed" and r["purpose"] != "observed"]
        printing.show_status(client.job(job).requeue([*(ids or ()), *lost]), json)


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
