"""`sonax.compare`: one table from several evaluations of the same rows."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from sonax import files, outputs, pages
from sonax.errors import InputError
from sonax.evaluation import tables
from sonax.evaluation.comparison import Comparison, Result
from sonax.evaluation.report import PAGE
from sonax.files import PathLike

_JSON = "comparison.json"
_NOTE = (b"bootstrap intervals. Differences are paired",)
_MARKS = {  # what shows that sonax wrote each file
    PAGE: ("<title>Comparison · sonax</title>".encode(),),
    _JSON: (b'"differences": [', b'"bootstrap": {'),
    "table.md": _NOTE,
    "table.tex": _NOTE,
}


def compare(
    folders: Sequence[PathLike] | Mapping[str, PathLike],
    out: PathLike | None = None,
    *,
    all_pairs: bool = False,
    trust: Collection[str] = (),
) -> dict[str, Any]:
    """Each system's scores, and the paired difference of every two. A mapping gives the systems their names.

    `out` gets this as JSON, a table in Markdown and in LaTeX, and a page that plays the systems side by side. The
    tables show the differences from the first system, or with `all_pairs` all of them.
    """
    named = folders if isinstance(folders, Mapping) else dict(zip(names_of(folders), folders, strict=True))
    if len(named) < 2:
        raise InputError("name at least two evaluations to compare")
    comparison = Comparison([Result(name, files.path(folder)) for name, folder in named.items()], trust)
    summary = comparison.summary()
    if not out:
        return summary
    table = tables.table(summary, all_pairs=all_pairs)
    with outputs.claim(folder := files.path(out)), outputs.staged(folder, _JSON, outputs.marked(folder, _MARKS)) as new:
        files.write_json(new / _JSON, summary)
        files.write_text(new / "table.md", tables.markdown(table))
        files.write_text(new / "table.tex", tables.latex(table))
        page = pages.render("comparison.html", summary=summary, table=table, cards=comparison.cards(folder))
        files.write_text(new / PAGE, page)
    return summary | {"page": str(folder / PAGE)}


def names_of(folders: Sequence[PathLike]) -> list[str]:
    """The last parts of each path: as few as tell the folders apart.

    >>> names_of(["/a/x/dev", "/a/y/dev"]), names_of(["scores/a", "scores/a"])
    (['x/dev', 'y/dev'], ['a', 'a (2)'])
    """
    paths = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100 (links keep their own names)
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = ["/".join(path[-depth:]) for path in paths]
    return [f"{name} ({names[:n].count(name) + 1})" if name in names[:n] else name for n, name in enumerate(names)]
