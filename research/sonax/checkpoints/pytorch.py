"""Reads what `torch.save` wrote, without PyTorch and without running anything that the file names.

Such a file is a pickle that describes tensors, and their raw bytes. The pickle is only parsed: its instructions for
plain values and for tensors are followed here, and any other instruction is refused.
"""

import math
import mmap
import pickletools
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from sonax.errors import InputError


class _Tensor(NamedTuple):
    storage: tuple[np.dtype, str]  # the type and key of the bytes that hold it
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


_DTYPES = {
    "Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": ml_dtypes.bfloat16, "Long": "<i8", "Int": "<i4",
    "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?", "ComplexFloat": "<c8", "ComplexDouble": "<c16",
}  # fmt: skip
_NAMES: dict[str, Any] = {  # all that a file may name, and what stands in for each
    "torch._utils _rebuild_tensor_v2": lambda *parts: _Tensor(*parts[:4]),
    "torch._utils _rebuild_parameter": lambda tensor, *_: tensor,
    **dict.fromkeys(("collections OrderedDict", "collections Counter"), lambda items=(): dict(items)),
    **dict.fromkeys(("torch Size", "torch device", "__builtin__ set"), lambda *parts: parts),
    **{f"torch {name}Storage": np.dtype(dtype) for name, dtype in _DTYPES.items()},
}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "NONE"}
_CONSTANTS: dict[str, Callable[[], Any]] = {
    "EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_TUPLE": tuple, "NEWFALSE": bool, "NEWTRUE": lambda: True,
}  # fmt: skip
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the byte lengths of the name and the extra field


def read_torch(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a state dict, or of a training checkpoint's `state_dict`, mapped from the file."""
    try:
        with path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            stored, storages = (_zipped if bytes(mapped[:2]) == b"PK" else _concatenated)(file, mapped)
        tensors = stored.get("state_dict", stored)
        return {str(name): _array(tensor, storages, len(mapped)) for name, tensor in tensors.items()}
    except InputError as error:
        raise InputError(f"{path} is not a checkpoint of plain tensors, so it is refused: {error}") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile, struct.error) as error:
        raise InputError(f"cannot read weights from {path}: it is damaged, or not PyTorch's ({error!r})") from error


def _zipped(file: IO[bytes], mapped: memoryview) -> tuple[Any, dict[str, memoryview]]:
    archive, storages = zipfile.ZipFile(file), {}
    members = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
        raise InputError("it is big-endian")
    for name, entry in members.items():
        if entry.compress_type != zipfile.ZIP_STORED:
            raise InputError(f"its member {name} is compressed")
        start = entry.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(mapped, entry.header_offset))
        storages[name.removeprefix("data/")] = mapped[start : start + entry.file_size]
    with archive.open(members["data.pkl"]) as description:
        return _parse(description, {}), storages


def _concatenated(file: IO[bytes], mapped: memoryview) -> tuple[Any, dict[str, memoryview]]:
    """The layout before PyTorch 1.6: five pickles, and then each storage after its length."""
    file.seek(0)
    dtypes: dict[str, np.dtype] = {}
    *_, stored, keys = (_parse(file, dtypes) for _ in range(5))
    end, storages = file.tell(), {}
    for key in keys:
        start = end + 8
        end = start + struct.unpack_from("<Q", mapped, end)[0] * dtypes[key].itemsize
        storages[key] = mapped[start:end]
    return stored, storages


def _parse(file: IO[bytes], dtypes: dict[str, np.dtype]) -> Any:
    """The value that the next pickle describes. The type of each storage is noted in `dtypes`."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(count: int | None = None) -> list[Any]:
        start = marks.pop() if count is None else len(stack) - count
        taken, stack[start:] = stack[start:], []
        return taken

    for opcode, argument, _ in pickletools.genops(file):
        match name := opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(take(None if name == "TUPLE" else int(name[-1]))))
            case "APPEND" | "APPENDS":
                items = take(1 if name == "APPEND" else None)
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = take(2 if name == "SETITEM" else None)
                stack[-1].update(zip(items[::2], items[1::2], strict=True))
            case "GLOBAL" | "STACK_GLOBAL":
                if (named := str(argument or " ".join(take(2)))) not in _NAMES:
                    raise InputError(f"it asks for {named.replace(' ', '.')!r}")
                stack.append(_NAMES[named])
            case "REDUCE":
                stand_in, arguments = take(2)
                stack.append(stand_in(*arguments))
            case "BUILD":  # attributes, such as a state dict's `_metadata`
                stack.pop()
            case "BINPERSID":
                _, dtype, key, *_ = stack.pop()
                stack.append((dtypes.setdefault(key, dtype), key))
            case _ if name in _LITERALS | _CONSTANTS.keys():
                stack.append(_CONSTANTS[name]() if name in _CONSTANTS else argument)
            case _:
                raise InputError(f"it uses the pickle instruction {name}")
    return stack.pop()


def _array(tensor: Any, storages: dict[str, memoryview], most: int) -> np.ndarray:
    """NumPy checks that the tensor lies within its storage."""
    if not isinstance(tensor, _Tensor) or math.prod(map(int, tensor.shape)) > most:
        raise InputError("an entry is not a tensor that the file holds")
    dtype, key = tensor.storage
    strides = [int(stride) * dtype.itemsize for stride in tensor.strides]
    return np.ndarray(
        tensor.shape, dtype, np.frombuffer(storages[key], np.uint8), int(tensor.offset) * dtype.itemsize, strides
    )
