"""Commands that use a model."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from ridgeprobe.base.system import is_loopback
from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli import options as o

app = Typer()
To = Option("-o", "--to", dir_okay=False, help="The file to write.")
Levels = Annotated[
    list[str] | None, Option(metavar="LEVELS", help="Of one run, such as 0.05,0.95.")
]


@app.command(
    epilog=o.examples("predict JOB points.csv --std", "predict drag.npz points.xlsx -o drag.csv")
)
def predict(
    source: o.Source,
    points: o.Table,
    file: Annotated[Path | None, To] = None,
    std: Annotated[bool, Option("--std", help="Add the standard deviation.")] = False,
    gradient: Annotated[bool, Option("--gradient", help="Add the gradient.")] = False,
    noise: Annotated[bool, Option("--noise", help="Add one run's standard deviation.")] = False,
    quantiles: Levels = None,
    output: o.Which = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Predict at each row of a table.

    If some line is no point, a last column `row` gives each point's row.
    """
    import numpy as np

    from ridgeprobe.base import limits
    from ridgeprobe.base.layout import Layout
    from ridgeprobe.posterior.fitted import as_levels
    from ridgeprobe.problem.spreadsheet import gradient_name
    from ridgeprobe.tables.table import Reading
    from ridgeprobe_cli import connecting, printing
    from ridgeprobe_cli.tables.points import read_points

    if file and file.exists() and file.samefile(points):
        raise InvalidInput(f"-o: that would overwrite {points}: name another file")
    model = connecting.find_model(source, output, server, data)
    rows, lines = read_points(points, Reading(decimal, sheet), model.domain)
    name = model.summary.output
    levels = as_levels(quantiles).tolist() if quantiles else []
    each = 1 + std + noise + len(levels) + gradient * model.domain.dim
    if len(rows) * (model.size or 0) * each > limits.DENSE_NUMBERS:
        raise InvalidInput(f"that is over {limits.DENSE_NUMBERS} numbers: predict at fewer points")
    layout = Layout([name], [(model.size,) if model.size else ()])
    found, header = {"values": model.predict(rows)}, layout.columns()
    if std:
        found["std"] = model.std(rows)
        header += layout.columns([f"{name}_std"])
    if noise:
        found["noise"] = model.noise(rows)
        header += layout.columns([f"{name}_noise"])
    if levels:
        found["quantiles"] = model.quantiles(rows, levels)
        header += [f"{y}_q{level:g}" for y in layout.columns() for level in levels]
    if gradient:
        found["gradients"] = model.gradient(rows)
        header += [gradient_name(y, x) for y in layout.columns() for x in model.domain.labels]
    if len(outside := np.flatnonzero(model.outside(rows))):
        untested = f"{len(outside)} points lie outside the domain, where the model is untested"
        first = f"in row {lines[outside[0]]}" if lines else f"point {outside[0] + 1}"
        echo(f"warning: {untested}; the first is {first}.", err=True)
    if json:
        fields = {key: part.tolist() for key, part in (found | {"outside": outside}).items()}
        echo(printing.as_json(fields | ({"rows": lines} if lines else {})))
    table = np.hstack([part.reshape(len(rows), -1) for part in found.values()])
    cells = table.tolist()
    if lines:
        header.append("row_" if name == "row" else "row")
        cells = [[*values, line] for values, line in zip(cells, lines, strict=True)]
    if file and file.suffix.lower() == ".npy":
        np.save(file, table)
    elif file or not json:
        printing.show_rows([header, *cells], file)


@app.command(
    epilog=o.examples("export JOB -o drag.npz --output drag", "export drag.npz -o drag.fmu")
)
def export(
    source: o.Source,
    file: Annotated[Path, To] = Path("model.npz"),
    output: o.Which = None,
    server: o.Server = None,
    data: o.Data = None,
) -> None:
    """Write a model as .npz; or as .c, .py, .onnx or .fmu, which need no ridgeprobe."""
    from ridgeprobe_cli import connecting, printing

    if file.suffix.lower() not in (".npz", ".c", ".h", ".py", ".onnx", ".fmu"):
        raise InvalidInput(f"{file}: name a .npz, .c, .py, .onnx or .fmu file")
    printing.check_folder(file)
    if file.suffix.lower() == ".npz":
        connecting.find_model(source, output, server, data).save(file)
        echo(f"Wrote {file}.")
        echo("A .npz holds training runs: mind who gets it.", err=True)
        return
    from ridgeprobe.export import card, formats

    model = connecting.find_model(source, output, server, data)
    files = formats.write(stated := formats.card_of(model, file.stem), file)
    echo(f"Wrote {' and '.join(map(str, files))}.")
    echo(card.HOLDS_RUNS[stated.program.holds_runs], err=True)


@app.command(epilog=o.examples("analyze JOB", "analyze drag.npz -o drag.xlsx"))
def analyze(
    source: o.Source,
    file: Annotated[Path | None, To] = None,
    entry: Annotated[int | None, Option(help="One entry of a curve, counted from 0.")] = None,
    samples: Annotated[int, Option(min=64, max=10**6, help="Of the Sobol indices.")] = 4096,
    quantiles: Levels = None,
    seed: Annotated[int, Option(min=0)] = 0,
    output: o.Which = None,
    server: o.Server = None,
    data: o.Data = None,
    json: o.Json = False,
) -> None:
    """Print or write a model's sensitivities, distribution and extremes."""
    from ridgeprobe_cli import connecting, printing
    from ridgeprobe_cli.analysis import Analysis

    if file:
        printing.check_folder(file)
    model = connecting.find_model(source, output, server, data)
    found = Analysis.of(model, samples, seed, entry, quantiles)
    if file and file.suffix.lower() == ".json":
        file.write_text(printing.as_json(found.record()), encoding="utf-8")
    elif file:
        printing.show_rows(found.rows(), file)
    echo(printing.as_json(found.record()) if json else f"Wrote {file}." if file else found.text())


@app.command(epilog=o.examples("report JOB", "report drag.npz -o drag.html"))
def report(
    source: o.Source,
    file: Annotated[Path, To] = Path("report.html"),
    output: o.Which = None,
    server: o.Server = None,
    data: o.Data = None,
) -> None:
    """Write a model's report, as one HTML page."""
    from ridgeprobe_cli import connecting, printing

    printing.check_writable(report=file)
    model = connecting.find_model(source, output, server, data, for_answer=True)
    file.write_text(model.report(), encoding="utf-8")
    echo(f"Wrote {file}.")
    if model.answer and output is None:
        which = f"It has the answer, and the model of {model.summary.output!r}."
        echo(printing.printable(f"{which} For another output's, give --output."), err=True)


@app.command(epilog=o.examples("umbridge drag.npz --port 4242"))
def umbridge(
    source: o.Source,
    host: Annotated[str, Option(help="Anyone who reaches it can use the model.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 4242,
    output: o.Which = None,
    server: o.Server = None,
    data: o.Data = None,
) -> None:
    """Serve one model to UM-Bridge clients, at the root of its own address."""
    from ridgeprobe_cli import connecting, hosting
    from ridgeprobe_service.server import serve
    from ridgeprobe_service.umbridge import standalone

    model = connecting.find_model(source, output, server, data)
    with hosting.listen(host, port) as listener:
        echo(f"Serving the model `forward` at {hosting.url_of(listener)}, with no keys.", err=True)
        serve(standalone(model, is_loopback(host)), listener)
