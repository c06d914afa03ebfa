"""HTML pages that load nothing from the network. All text is escaped, and only sonax's one script may run."""

import base64
import functools
import hashlib
import io
from importlib import resources
from typing import Any

import numpy as np

PLAYED_SECONDS = 30

_SPECTROGRAM_COLUMNS = 1000


def render(template: str, **values: Any) -> str:
    """Fills a template of `sonax/templates`."""
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> Any:
    import jinja2
    import markupsafe

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sonax"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"thousands": "{:,}".format, "percent": "{:.1%}".format}
    script = resources.files("sonax").joinpath("templates/utterances.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"script": markupsafe.Markup(script), "script_hash": script_hash}
    return environment


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def figure_uri(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return data_uri("image/png", buffer.getvalue())


def spectrogram_uri(logs_TF: np.ndarray) -> str:
    """A picture of log features, with time running right and frequency up. Long ones are thinned."""
    from matplotlib import image

    logs_TF = np.asarray(logs_TF[:: len(logs_TF) // _SPECTROGRAM_COLUMNS + 1], np.float32)
    buffer = io.BytesIO()
    low = np.percentile(logs_TF, 2)  # digital silence would wash out the rest
    image.imsave(buffer, logs_TF.T, vmin=low, cmap="magma", origin="lower", format="jpeg")
    return data_uri("image/jpeg", buffer.getvalue())
