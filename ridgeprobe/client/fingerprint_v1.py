"""The digest of a function that version 1 journals hold. It is part of that format: never edit."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

DEPTH, ITEMS, PARTS = 8, 100, 10_000


def fingerprint(function: object) -> str:
    """Digest a callable's code, and the plain values that it was built with or reads."""
    digest, queue = hashlib.sha256(), [(function, 0)]
    for thing, depth in islice(queue, PARTS):
        if isinstance(thing, Number | str | bytes | PurePath | None):
            digest.update(ascii(thing).encode())
        elif isinstance(thing, np.ndarray) and thing.dtype.kind in "biufc":
            digest.update(thing.flat[:: thing.size // PARTS + 1].tobytes())
        else:
            digest.update(type(thing).__qualname__.encode())
            if depth < DEPTH:
                queue.extend((part, depth + 1) for part in islice(_parts(thing, depth), ITEMS))
    return digest.hexdigest()


def _parts(thing: Any, depth: int) -> Iterable[object]:
    match thing:
        case tuple() | list():
            return thing
        case Mapping():
            return thing.items()
        case CodeType():
            return thing.co_code, thing.co_consts, thing.co_names
        case partial():
            return thing.func, thing.args, thing.keywords
        case MethodType():
            return thing.__func__, thing.__self__
        case FunctionType():
            return thing.__code__, thing.__defaults__, *_settings(thing)
        case ModuleType() | type():
            return ()
    # Deeper objects are a library's own, full of handles and clocks.
    if depth > 1 or not hasattr(thing, "__dict__"):
        return ()
    return getattr(type(thing), "__call__", None), *vars(thing).values()  # noqa: B004


def _settings(function: FunctionType) -> Iterable[object]:
    """Yield its closure, the globals that hold numbers, and its module's own functions.

    Global text is more often a scratch folder's name, which changes from one start to the next.
    """
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            yield cell.cell_contents
    for name in function.__code__.co_names:
        found = function.__globals__.get(name)
        own = isinstance(found, FunctionType) and found.__module__ == function.__module__
        if own or isinstance(found, Number | np.ndarray | tuple | list | dict):
            yield found
