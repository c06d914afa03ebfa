"""Reads the text of a compiled program."""

import collections
import math
import re
from typing import Any

_COLLECTIVE = re.compile(
    r" = (?P<results>.+?) (?P<kind>all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute)(?:-start)?\("
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(?P<bits>\d+)\w*)\[(?P<shape>[\d,]*)\]")
_KERNEL = re.compile(r'custom_call_target="[^"]*(?:tpu_custom_call|fmha)')


def largest_collectives(program: str, most: int = 5) -> list[dict[str, Any]]:
    """Each by the largest array that it leaves on a device, with how often it stands in the program.

    >>> largest_collectives("%a = (bf16[250,4000]{1,0}, bf16[1000,4000]{1,0}) all-gather-start(%b)")
    [{'kind': 'all-gather', 'array': 'bf16[1000,4000]', 'megabytes': 8.0, 'count': 1}]
    """
    found = collections.Counter(
        (*max((_size(array), array[0]) for array in _ARRAY.finditer(line["results"])), line["kind"])
        for line in _COLLECTIVE.finditer(program)
    )
    return [
        {"kind": kind, "array": array, "megabytes": round(size / 1e6, 3), "count": count}
        for (size, array, kind), count in sorted(found.items(), reverse=True)[:most]
    ]


def attention_kernels(program: str) -> int:
    return len(_KERNEL.findall(program))


def _size(array: re.Match[str]) -> int:
    return math.prod(map(int, re.findall(r"\d+", array["shape"]))) * int(array["bits"] or 8) // 8
