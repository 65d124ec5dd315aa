"""The report: one HTML page that needs no other file and runs no script."""

import base64
from datetime import date

import jinja2

from ridgeprobe import __version__
from ridgeprobe.fitting.band import Z95
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import share_of
from ridgeprobe.problem.spec import as_space
from ridgeprobe.report import answers, figures
from ridgeprobe.report.style import leading, weighty_directions
from ridgeprobe.report.verdict import verdict

LISTED_INPUTS, STATED_ROWS = 20, 100
# A cell may be broken within a word that is longer than this, as no number is.
LONG_WORD = 16
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ridgeprobe", "report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(model: Fitted, diagnostics: Diagnostics) -> str:
    pictures = [
        (panel, kind, base64.b64encode(data).decode())
        for panel in figures.panels(model, diagnostics)
        for kind, data in [figures.picture(panel, model, diagnostics)]
    ]
    return _TEMPLATES.get_template("page.html").render(
        model=model.summary,
        answer=model._coded(model.domain.coding).answer,
        job=diagnostics.job,
        question=diagnostics.job and diagnostics.job.question,
        today=date.today(),
        directions=weighty_directions(model).tolist(),
        labels=model.domain.labels,
        verdict=verdict(model.summary),
        pictures=pictures,
        of_answer=sum(bool(offer[0]) for offer in answers.offers(model, diagnostics)),
        listed=leading(model.sensitivity, LISTED_INPUTS).tolist(),
        # A choice has a weight for each level, which only the plot has room for.
        columns={label: place for place, label in enumerate(model.domain.column_labels)},
        space=(as_space(model.domain) or model.domain).statement,
        z95=Z95,
        long_word=LONG_WORD,
        most=STATED_ROWS,
        listed_rows=LISTED_INPUTS,
        share_of=share_of(model.domain),
        version=__version__,
    )
