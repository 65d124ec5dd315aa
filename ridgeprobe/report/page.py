"""The report: one HTML page that needs no other file and runs no script."""

import base64

import jinja2

from ridgeprobe import __version__
from ridgeprobe.report import figures
from ridgeprobe.report.verdict import verdict
from ridgeprobe.surrogates.fitted import Diagnostics, Fitted
from ridgeprobe.surrogates.summary import SQUARED_GRADIENT

LISTED_INPUTS = 20
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ridgeprobe", "report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(model: Fitted, diagnostics: Diagnostics) -> str:
    pictures = [
        (panel, base64.b64encode(figures.picture(panel, model, diagnostics)).decode())
        for panel in figures.panels(model, diagnostics)
    ]
    return _TEMPLATES.get_template("page.html").render(
        model=model.summary,
        labels=model.domain.labels,
        verdict=verdict(model.summary),
        pictures=pictures,
        listed=figures.leading(model.sensitivity, LISTED_INPUTS).tolist(),
        share_of=SQUARED_GRADIENT,
        version=__version__,
    )
