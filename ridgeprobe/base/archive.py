"""Pickle-free storage: ``.npy`` arrays, and ``.npz`` archives of JSON and arrays.

A tree is any nesting of JSON scalars, tuples, dicts, arrays and ``@stored`` dataclasses. The
names that those classes and their fields are stored under are part of the file format.
"""

import dataclasses
import io
import json
import math
import threading
import zipfile
import zlib
from collections.abc import Callable
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array
from ridgeprobe.errors import InvalidInput

Class = TypeVar("Class", bound=type)
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_FIELDS: dict[str, dict[str, str]] = {}
_UPGRADES: dict[str, Callable[..., Any]] = {}
# NumPy reads a header with `ast`, which threads cannot share in early Python 3.11 and 3.12
# releases (CPython's gh-106905).
_HEADERS = threading.Lock()


class NewerFormat(InvalidInput):
    """A later release wrote this."""


def stored(name: str, **stored_as: str) -> Callable[[Class], Class]:
    """Let a dataclass be archived under ``name``, and any field under another name than its own."""

    def register(cls: Class) -> Class:
        _CLASSES[name], _NAMES[cls] = cls, name
        _FIELDS[name] = {f.name: stored_as.get(f.name, f.name) for f in dataclasses.fields(cls)}
        return cls

    return register


def upgrade(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Have a function turn what an earlier format stored under ``name`` into today's form.

    It is called with the stored fields.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _UPGRADES[name] = function
        return function

    return register


def read_npy(data: bytes) -> Array:
    """Return a read-only view of a real-valued ``.npy``, checking its header against its size."""
    stream = io.BytesIO(data)
    formats = np.lib.format
    try:
        major, _ = formats.read_magic(stream)
        read = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
        with _HEADERS:
            shape, fortran, dtype = read(stream)
    except (ValueError, TypeError, SyntaxError, TokenError):
        raise InvalidInput("this is not a .npy array: write it with numpy.save") from None
    if dtype.kind not in "fiub":
        raise InvalidInput(f"the array's type is {dtype.name}: send real numbers, as float64")
    size = len(data) - stream.tell()
    # An empty array's other lengths cost no bytes, but still overflow.
    lengths = all(type(length) is int and length >= 0 for length in shape)
    plausible = lengths and len(shape) <= 8 and math.prod(filter(None, shape)) < 2**31
    if not plausible or math.prod(shape) * dtype.itemsize != size:
        raise InvalidInput(f"the array's header does not match its {size} bytes: write it again")
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C")


def write_npy(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


class _Pieces(io.RawIOBase):
    """A file that keeps each write as it is, by position. A header is rewritten in one write."""

    def __init__(self) -> None:
        self.written: dict[int, memoryview] = {}
        self._position = 0

    def write(self, data: Any, /) -> int:
        self.written[self._position] = piece = memoryview(data)
        self._position += len(piece)
        return len(piece)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position


def npz_pieces(arrays: dict[str, Array]) -> list[memoryview]:
    """Return what ``numpy.savez`` would write, in pieces that share the arrays' memory."""
    with zipfile.ZipFile(file := _Pieces(), "w") as archive:
        for name, given in arrays.items():
            array = np.asarray(given, order="C")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = np.lib.format.header_data_from_array_1_0(array)
                np.lib.format.write_array_header_1_0(member, header)
                member.write(array.reshape(-1).view(np.uint8).data)
    return list(file.written.values())


def write_npz(arrays: dict[str, Array]) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    return stream.getvalue()


def read_npz(data: bytes) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > limits.ARCHIVE_BYTES:
                raise InvalidInput(f"the file expands past {limits.ARCHIVE_BYTES >> 20} MiB")
            # Reading by the declared size keeps a member that lies about it from expanding.
            return {
                member.filename.removesuffix(".npy"): read_npy(
                    archive.open(member).read(member.file_size)
                )
                for member in members
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InvalidInput(f"this is not a whole .npz file ({error})") from None


def read_reply(data: bytes) -> dict[str, Array]:
    """Return writable copies of the arrays, text included, in an ``.npz`` that the service sent."""
    with _HEADERS, np.load(io.BytesIO(data)) as arrays:
        return dict(arrays)


def dump(kind: str, version: int, tree: Any) -> bytes:
    arrays: dict[str, Array] = {}

    def encode(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            name = f"a{len(arrays)}"
            arrays[name] = node
            return {"array": name}
        if type(node) in _NAMES:
            names = _FIELDS[_NAMES[type(node)]]
            fields = {key: encode(getattr(node, name)) for name, key in names.items()}
            return {"class": _NAMES[type(node)], "fields": fields}
        if isinstance(node, dict):
            return {"fields": {key: encode(item) for key, item in node.items()}}
        if isinstance(node, tuple | list):
            return [encode(item) for item in node]
        return node.item() if isinstance(node, np.generic) else node

    header = json.dumps({"format": f"ridgeprobe-{kind}", "version": version, "tree": encode(tree)})
    return write_npz({"header": np.frombuffer(header.encode(), np.uint8), **arrays})


def parse(kind: str, version: int, data: bytes) -> Any:
    """Read what :func:`dump` wrote, at ``version`` or an earlier one."""
    arrays = read_npz(data)

    def decode(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        fields = {key: decode(item) for key, item in node["fields"].items()}
        if "class" not in node:
            return fields
        if node["class"] in _UPGRADES:
            return _UPGRADES[node["class"]](**fields)
        names = {key: name for name, key in _FIELDS[node["class"]].items()}
        return _CLASSES[node["class"]](**{names[key]: item for key, item in fields.items()})

    try:
        header = json.loads(arrays["header"].tobytes())
        newer = header["version"] > version
        if header["format"] == f"ridgeprobe-{kind}" and not newer:
            return decode(header["tree"])
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        newer = False
    if newer:
        raise NewerFormat(f"this {kind} was written by a newer ridgeprobe: upgrade to read it")
    raise InvalidInput(f"this is not a ridgeprobe {kind} file, or it is damaged")
