"""Tell one simulator from another, so that a job is only resumed with its own."""

import hashlib
import sys
import sysconfig
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum
from functools import cached_property, partial
from itertools import chain
from numbers import Number
from pathlib import Path, PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ridgeprobe.base.containers import labels_of

# A walk of this many objects takes a few seconds.
MOST_PARTS = 2_000_000
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_VALUES = (Number, str, bytes, bytearray, PurePath, Enum, range, date, timedelta, type(None))


@dataclass(frozen=True)
class Identity:
    """Two starts of one simulator agree in how it is called, its ``outline``, and its ``details``.

    A function in this process has no outline. No digest is complete: ``unchecked`` says, in words,
    what may differ all the same.
    """

    outline: object
    details: object
    unchecked: Sequence[str]


def file_fingerprint(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def folder_fingerprint(path: Path) -> list[tuple[str, str | None]]:
    """Digest a file, or every file in a folder."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(ascii(file.name), file_fingerprint(file)) for file in files if file.is_file()]


def fingerprint(function: object) -> tuple[str, list[str]]:
    """Digest the user's code that a callable reaches, and every value that this code names.

    Also return what could not be looked into.
    """
    digest, queue = hashlib.sha256(), deque([function])
    seen: dict[int, tuple[int, object]] = {}
    opaque: set[str] = set()
    for _ in range(MOST_PARTS):
        if not queue:
            break
        thing = queue.popleft()
        if isinstance(thing, _VALUES):
            digest.update(ascii(thing).encode())
        elif isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            digest.update(f"{thing.shape}{thing.dtype}".encode() + thing.tobytes())
        elif id(thing) in seen:
            digest.update(f"@{seen[id(thing)][0]}".encode())
        else:
            # Holding the object keeps its id from being used again.
            seen[id(thing)] = len(seen), thing
            parts = _parts(thing)
            queue.extend(found := list(parts or ()))
            digest.update(f"{type(thing).__qualname__}/{len(found)}".encode())
            if parts is None:
                opaque.add(type(thing).__qualname__)
    unchecked = ["the files, environment variables, libraries and programs that it uses"]
    if opaque:
        unchecked.append(f"its objects of type {', '.join(sorted(opaque)[:8])}")
    if queue:
        unchecked.append(f"its values beyond the first {MOST_PARTS:,}")
    return digest.hexdigest(), unchecked


def _parts(thing: Any) -> Iterable[object] | None:
    """Return what a thing is made of, or None if it is a library's own, with handles and clocks."""
    match thing:
        case tuple() | list() | deque():
            return *thing, *[type(thing)] * _is_users(type(thing))
        case dict():
            kind = [type(thing)] * _is_users(type(thing))
            return *chain(*thing.items()), getattr(thing, "default_factory", None), *kind
        case BuiltinMethodType():
            return thing.__name__, thing.__self__
        case Set():
            return sorted(thing, key=ascii)
        case CodeType():
            return thing.co_code, thing.co_consts, thing.co_names
        case partial():
            return thing.func, thing.args, thing.keywords
        case MethodType():
            return thing.__func__, thing.__self__
        case property():
            return [thing.fget]
        case cached_property():
            return [thing.func]
        case FunctionType():
            return _function_parts(thing)
        case ModuleType():
            return [thing.__name__]
        case type():
            members = [item for item in vars(thing).items() if _is_setting(*item)]
            return [thing.__qualname__, *([thing.__bases__, *members] * _is_users(thing))]
        case np.ndarray():
            return [thing.tolist()]
    if _is_users(type(thing)) or isinstance(thing, SimpleNamespace) or _is_namespace(thing):
        slots = (name for base in type(thing).__mro__ for name in vars(base).get("__slots__", ()))
        held = [getattr(thing, name, None) for name in slots if not name.startswith("__")]
        return type(thing), dict(getattr(thing, "__dict__", {})), *held
    if hasattr(type(thing), "__array__"):
        with suppress(Exception):  # Each library has its own reasons to refuse.
            return np.asarray(thing), labels_of(thing)
    if callable(thing) and hasattr(thing, "__name__"):
        return thing.__name__, getattr(thing, "__wrapped__", None), getattr(thing, "pyfunc", None)
    return None


def _function_parts(function: FunctionType) -> Iterator[object]:
    if not _is_users(function):
        # A decorator's wrapper holds the user's function.
        yield function.__qualname__
        yield getattr(function, "__wrapped__", None)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    names = list(dict.fromkeys(_names(function.__code__)))
    held = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            held.append(cell.cell_contents)
    modules = set()
    for value in held:
        if isinstance(value, ModuleType) and value not in modules and _is_users(value):
            modules.add(value)
            held += [vars(value)[name] for name in names if name in vars(value)]
        elif not _is_scratch(value):
            yield value


def _names(code: CodeType) -> Iterator[str]:
    """Yield the globals and attributes that code names, even in generators and lambdas."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users(thing: Any) -> bool:
    """Whether a module, or a function's or class's, is neither Python's own nor installed."""
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__ or "")
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    if file is None:
        return module.__name__.partition(".")[0] not in sys.stdlib_module_names
    return not (file.startswith(_LIBRARIES) or "site-packages" in file)


def _is_setting(name: str, value: object) -> bool:
    return isinstance(value, FunctionType) or not name.startswith(("__", "_abc"))


def _is_namespace(thing: object) -> bool:
    return type(thing).__module__ == "argparse"


def _is_scratch(value: object) -> bool:
    """A folder from ``mkdtemp`` has a new name at every start, and is no setting."""
    if not isinstance(value, str | Path) or not str(value).startswith(tempfile.gettempdir()):
        return False
    path = Path(value)
    return (
        path.parent == Path(tempfile.gettempdir()) and path.name.startswith("tmp") and path.is_dir()
    )
