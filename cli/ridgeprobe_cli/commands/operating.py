"""Commands for whoever runs the service."""

import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli.options import Data, Json, examples

app = Typer()
keys = Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")
STREAM = Path("-")
Workers = Annotated[int | None, Option(min=1, help="How many jobs to advance at once.")]


@app.command(epilog=examples("serve --port 8000 --data ~/surrogates"))
def serve(
    host: Annotated[str, Option(help="Beyond loopback, clients need API keys.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    data: Data = None,
    workers: Workers = None,
) -> None:
    """Run the service, and its workers unless RIDGEPROBE_BROKER_URL is set."""
    from ridgeprobe_cli import hosting

    settings = hosting.secured(hosting.settings_with(data=data, workers=workers), host)
    with hosting.listen(host, port) as listener:
        hosting.host(settings, listener)


@app.command(epilog=examples("worker --workers 4", "worker --check"))
def worker(
    workers: Workers = None,
    check: Annotated[
        bool, Option("--check", help="Only ask whether this machine's worker is alive.")
    ] = False,
) -> None:
    """Run a Celery worker on RIDGEPROBE_DATABASE_URL and RIDGEPROBE_BROKER_URL."""
    from ridgeprobe_cli import hosting
    from ridgeprobe_store import claims

    settings = hosting.settings_with(workers=workers)
    if not (settings.broker_url and settings.database_url):
        raise InvalidInput(
            "set RIDGEPROBE_DATABASE_URL and RIDGEPROBE_BROKER_URL; without them, "
            "`ridgeprobe serve` runs its own workers"
        )
    # The schema is current before any task arrives.
    with hosting.database_of(settings) as database:
        if check:
            alive = claims.workers_alive(database, settings.worker_name)
            echo(f"Worker {settings.worker_name} has {alive} live processes.")
            raise Exit(0 if alive else 1)
    from ridgeprobe_worker import celery_worker

    celery_worker.run(settings, settings.broker_url)


@keys.command("create", epilog=examples("keys create aero-team"))
def create_key(
    owner: Annotated[str, Argument(help="Keys of one owner share their jobs.")],
    data: Data = None,
    json: Json = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    from ridgeprobe_cli import hosting, printing
    from ridgeprobe_store import keys

    with hosting.database_of(hosting.settings_with(data=data)) as database:
        id_, secret = keys.create(database, owner)
    echo(printing.as_json({"id": id_, "owner": owner, "key": secret}) if json else secret)


@keys.command("list", epilog=examples("keys list"))
def list_keys(data: Data = None, json: Json = False) -> None:
    """List keys, without their secrets."""
    from ridgeprobe_cli import hosting, printing
    from ridgeprobe_store import keys

    with hosting.database_of(hosting.settings_with(data=data)) as database:
        rows = [asdict(key) for key in keys.listing(database)]
    echo(printing.as_json(rows) if json else printing.table(rows, "There are no keys."))


@keys.command("revoke", epilog=examples("keys revoke 3fa85f64"))
def revoke_key(id_: Annotated[str, Argument(metavar="ID")], data: Data = None) -> None:
    """Stop a key from working. Its owner's jobs are kept."""
    from ridgeprobe_cli import hosting
    from ridgeprobe_store import keys

    with hosting.database_of(hosting.settings_with(data=data)) as database:
        keys.revoke(database, id_)
    echo(f"Revoked key {id_}.")


@app.command(epilog=examples("backup friday.db", "backup - > friday.db"))
def backup(file: Annotated[Path, Argument(dir_okay=False)], data: Data = None) -> None:
    """Copy every job, run, model and key to a file, or - for standard output.

    The service may keep running.
    """
    from ridgeprobe_cli import hosting
    from ridgeprobe_store.backup import back_up

    settings = hosting.settings_with(data=data)
    if not (settings.database_url or settings.sqlite_file.exists()):
        raise InvalidInput(f"there is no database in {settings.data} to back up: see --data")
    with hosting.database_of(settings) as database:
        if file != STREAM:
            echo(f"Wrote {back_up(database, file)} jobs to {file}.")
            return
        if sys.stdout.isatty():
            raise InvalidInput("a backup is binary: redirect it, and give `docker compose run` -T")
        with tempfile.TemporaryDirectory() as scratch:
            count = back_up(database, path := Path(scratch, "all.db"))
            with path.open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)
        echo(f"Wrote {count} jobs.", err=True)


@app.command(epilog=examples("restore friday.db --data restored"))
def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, allow_dash=True)], data: Data = None
) -> None:
    """Fill an empty SQLite or PostgreSQL database from a backup, or - for standard input."""
    from ridgeprobe_cli import hosting
    from ridgeprobe_store import backup

    with (
        hosting.database_of(hosting.settings_with(data=data)) as database,
        tempfile.NamedTemporaryFile(prefix="standard-input-") as piped,
    ):
        if file == STREAM:
            shutil.copyfileobj(sys.stdin.buffer, piped)
            piped.flush()
            file = Path(piped.name)
        echo(f"Restored {backup.restore(database, file)} jobs.")
