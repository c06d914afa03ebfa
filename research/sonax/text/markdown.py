"""Markdown without its marks."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKED = re.compile(r"[*_`\[|\\]|~~|&#?\w+;|<[\w.+-]+[:@]|^[ \t]*+(?:[#>+=-]|\d+[.)] )", re.MULTILINE)
# What would be lost as markup but is meant as text: the product 2*3*4, and "[Ann]: Yes", which defines no link.
_LITERAL = re.compile(r"(?<=\d)\*(?=\d)|^\[(?=[^\]\n]{1,99}\]:(?!\s*<?(?:\w+:|[./#])))", re.MULTILINE)
_UNSAID = re.compile(r"\[\^[\w-]{1,30}\]:?|(?<=[-*+] )\[[ xX]\] ")  # footnotes' labels, and the boxes of a task list


def plain(text: str) -> str:
    """Each heading, item, row of a table and block of code becomes a paragraph. A link keeps only its text.

    >>> plain("# Title\\n- **Bold** and [a link](https://example.com)\\n- `code`")
    'Title\\n\\nBold and a link\\n\\ncode'
    """
    if not _MARKED.search(text):
        return text
    return "\n\n".join(_paragraphs(_parser().parse(_LITERAL.sub(r"\\\g<0>", _UNSAID.sub("", text)))))


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable("code")  # an indented paragraph is prose


def _paragraphs(tokens: Sequence["Token"]) -> Iterator[str]:
    cells, number = [], ""
    for token in tokens:
        if token.type == "inline":
            cells.append(_inline(token))
        elif token.type == "fence":
            yield token.content
        elif token.type == "list_item_open" and token.info:
            number += f"{token.info}{token.markup} "
        elif token.type in ("paragraph_close", "heading_close", "tr_close", "list_item_close") and (cells or number):
            yield number + ", ".join(filter(None, cells))
            cells, number = [], ""


def _inline(token: "Token") -> str:
    if token.children is not None:
        return "".join(map(_inline, token.children))
    return " " if token.type.endswith("break") else token.content
