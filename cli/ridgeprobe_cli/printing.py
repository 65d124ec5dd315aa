"""What commands print."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit, echo

from ridgeprobe.base.names import IN_A_NAME
from ridgeprobe.base.states import LIVE
from ridgeprobe.base.suffixes import check_suffix
from ridgeprobe.errors import InvalidInput

if TYPE_CHECKING:
    from ridgeprobe.client.jobs import RemoteJob
    from ridgeprobe.model import Model

LEADING_INPUTS, SHOWN_CAUSES = 5, 3
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")


def as_json(data: object) -> str:
    return json.dumps(data, indent=2, default=str)


def printable(text: object) -> str:
    """Keep a simulator's or a colleague's text from driving the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\t", " "))


def table(rows: Sequence[Mapping[str, object]], if_empty: str = "") -> str:
    if not rows:
        return if_empty
    cells = [list(rows[0]), *([printable(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def fields(rows: Sequence[tuple[str, object]]) -> str:
    return "\n".join(f"{name:<16}{printable(value)}" for name, value in rows if value != "")


def job_fields(status: Mapping[str, Any]) -> str:
    runs, live = status["runs"], status["state"] in LIVE
    counts = [f"{runs[kind]} {kind}" for kind in ("failed", "leased", "waiting") if runs[kind]]
    spent = runs["done"] + runs["failed"] - runs["observed"]
    early = status["state"] == "done" and spent < status["budget"]
    unspent = ", not all needed; `extend` asks for more" if early else ""
    rows = [
        ("job", status["id"]),
        ("name", status["name"] or ""),
        ("state", f"{status['state']} ({status['phase']})" if live else status["state"]),
        ("runs", ", ".join([f"{runs['done']} done", *counts])),
        ("budget", f"{status['budget'] or ''}{unspent}"),
        ("answer", status["answer"] or ""),
        *(("warning", warning["message"]) for warning in status["warnings"]),
        ("error", status["error"]["message"] if status["error"] else ""),
    ]
    return fields(rows)


def model_fields(model: "Model") -> str:
    from ridgeprobe.posterior.summary import share_of
    from ridgeprobe.report.verdict import verdict

    leading = (-model.sensitivity).argsort(kind="stable")[:LEADING_INPUTS]
    shares = [(model.domain.labels[index], model.sensitivity[index]) for index in leading]
    named = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
    error, noise = model.error, model.summary.noise
    held_out = error and f"{error.nrmse:.2g} of the output's spread, on {error.runs} held-out runs"
    if error and error.over == "runs":
        held_out = f"unknown over the domain; near the runs, {held_out}"
    relative = error and error.relative and model.summary.logarithmic
    rows = [
        ("output", model.summary.output + (f", {model.size:,} entries" if model.size else "")),
        ("rank", model.rank),
        ("leading inputs", named),
        ("", f"as shares of {share_of(model.domain)}" if named else ""),
        ("error", held_out or "unknown"),
        ("relative error", f"{error.relative:.2g} of each value" if error and relative else ""),
        ("noise", f"{noise:.2g}, as a standard deviation" if noise else ""),
        (
            "without it",
            f"{error.of_mean:.2g} of the mean's spread" if error and error.of_mean else "",
        ),
        ("verdict", verdict(model.summary).headline),
    ]
    return fields(rows)


def check_folder(path: Path) -> None:
    if not path.absolute().parent.is_dir():
        raise InvalidInput(f"cannot write {path}: there is no folder {path.parent}")


def check_writable(model: Path | None = None, report: Path | None = None) -> None:
    """Check where models and reports will go, before the runs are made."""
    for path, suffixes in ((model, [".npz"]), (report, [".html", ".htm"])):
        if path is None:
            continue
        check_folder(path)
        if path.exists() and path.suffix.lower() in TABLE_SUFFIXES:
            raise InvalidInput(f"{path} is a table, and would be lost: name a .npz or .html file")
        check_suffix(path, *suffixes)


def _causes(job: "RemoteJob") -> str:
    failures, rows = job.failures(), []
    shown = failures["causes"][:SHOWN_CAUSES]
    several = len(job._signature().outputs) > 1
    for cause in shown:
        which = f"({', '.join(cause['outputs'])}) " if several else ""
        rows.append((f"{cause['count']} failed", which + " ".join(cause["message"].split())))
    if others := failures["count"] - sum(cause["count"] for cause in shown):
        rows.append((f"{others} failed", "for other causes, which `ridgeprobe runs` lists"))
    return fields(rows)


def _file_tag(output: str, outputs: Sequence[str]) -> str:
    """Return its name less any unit, or its place if that is unfit for a file or not its own."""
    stems = [IN_A_NAME.sub("", name) for name in outputs]
    stem = stems[place := outputs.index(output)]
    own = stem == output or stems.count(stem) == 1
    return stem if own and stem.isidentifier() else str(place + 1)


def show_job(
    job: "RemoteJob", json: bool, save: Path | None = None, report: Path | None = None
) -> None:
    """Print a job with its latest models, and write the files that were asked for."""
    status = job.status()
    models = {output: job.model(output) for output in status["models"]}
    written = []
    for output, model in models.items():
        tag = f"-{_file_tag(output, job._signature().outputs)}" if len(models) > 1 else ""
        if save:
            written.append(path := save.with_stem(save.stem + tag))
            model.save(path)
        if report:
            written.append(path := report.with_stem(report.stem + tag))
            path.write_text(model.report(), encoding="utf-8")
    if json:
        summaries = {name: model.summary.model_dump(mode="json") for name, model in models.items()}
        whole = {"answer_in_full": job.answer().model_dump()} if status["answer"] else {}
        echo(as_json(status | {"summaries": summaries} | whole))
        return
    parts = list(map(model_fields, models.values()))
    if status["answer"]:
        from ridgeprobe_cli.answers import described

        parts = [described(job.answer(), job._signature().inputs)]
    head = job_fields(status | {"answer": None})
    if causes := _causes(job):
        head += f"\n{causes}"
    echo("\n\n".join([head, *parts]))
    if written:
        echo(f"\nWrote {', '.join(map(str, written))}.")


def exit_if_failed(status: Mapping[str, Any]) -> None:
    if status["state"] == "failed":
        raise Exit(1)


def plan_text(plan: Mapping[str, Any]) -> str:
    paper = plan["paper"]
    caveat = "" if paper["applies"] else " At this size that is more than full gradients cost."
    return (
        f"{table(plan['strategies'])}\n\n"
        f"Without sparsity, no method needs fewer than k(d − k) = {plan['floor']:,} runs.\n"
        f"Tyagi and Cevher's eq. 5.1 guarantees recovery at m_X = {paper['centres']:,} and "
        f"m_Φ = {paper['measurements']:,}, or {paper['runs']:,} runs.{caveat}\n"
        f"Their largest step ε is {paper['step_for_subspace']:.2g} by Lemma 2, and "
        f"{paper['step_for_error']:.2g} by Theorem 2."
    )


def show_status(status: Mapping[str, Any], json: bool) -> None:
    echo(as_json(status) if json else job_fields(status))


def show_rows(rows: Sequence[Sequence[object]], file: Path | None) -> None:
    from ridgeprobe.problem.spreadsheet import csv_text
    from ridgeprobe.tables.writing import write_rows

    if file:
        write_rows(file, rows)
    else:
        echo(printable(csv_text(rows)), nl=False)


def needs_whole(error: ModuleNotFoundError) -> str:
    return f"this needs {error.name}, which an evaluator's install lacks: pip install ridgeprobe"
