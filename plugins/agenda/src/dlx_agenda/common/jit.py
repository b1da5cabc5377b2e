"""The numba decorators for the simulator's rules, and the records that the rules operate on.

State is stored in numpy records instead of separate arrays because numba passes a record as a raw
pointer, whereas it updates the reference count of every array in every call.
"""

import functools
import hashlib
import inspect
import itertools
import operator
import typing
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar, Protocol, Self, cast

import numba
import numba.extending
import numpy as np

import dlx
import dlx_agenda
from dlx_dialogue import MAX_HYPOTHESES, MAX_SLOTS

# A C wrapper serves only to pass a function as a value, and contains a second copy of its code.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class Array[Element](Protocol):
    """The static type of a one-dimensional numpy array of `Element`."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Element: ...

    def __setitem__(self, index: int, value: Element, /) -> None: ...


class Record:
    """A numpy record type declared by annotations. `Annotated[Array[int], 5]` is five integers."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        formats = [_build_dtype(annotation) for annotation in cls.__annotations__.values()]
        # numpy's `align` treats a nested record as unaligned, so pad to 8 bytes here.
        *offsets, size = itertools.accumulate((-(-f.itemsize // 8) * 8 for f in formats), initial=0)
        layout = {"names": [*cls.__annotations__], "formats": formats, "offsets": offsets}
        # From Python, a property reads a field many times faster than `np.record` does.
        properties = {name: _create_field_property(name) for name in cls.__annotations__}
        scalar_type = type(cls.__name__, (np.void,), properties)
        cls.dtype = np.dtype((scalar_type, {**layout, "itemsize": size}))

    @classmethod
    def create_array(cls, length: int = 1) -> Array[Self]:
        """Return a zero-filled array of this record type.

        Args:
            length: The number of records.
        """
        return cast("Array[Self]", np.zeros(length, cls.dtype))


def _create_field_property(name: str) -> property:
    return property(
        operator.itemgetter(name), lambda record, value: record.__setitem__(name, value)
    )


def _build_dtype(annotation: Any) -> np.dtype[Any]:
    """Return the numpy dtype of a record field with the type `annotation`."""
    if typing.get_origin(annotation) is Annotated:
        (element_type,) = typing.get_args(annotation.__origin__)
        return np.dtype((_build_dtype(element_type), annotation.__metadata__))
    dtype: np.dtype[Any] = np.dtype(annotation)  # numpy reads a nested record's `dtype` attribute.
    return dtype


def jit_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from compiled code. Called from Python, it runs uncompiled.

    Args:
        function: A function in numba's subset of Python. It is returned unchanged.
    """
    numba.extending.register_jitable(**_OPTIONS)(function)
    return function


def jit_inline_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Do as `jit_function`, and inline every call, so that callers count no array references.

    Args:
        function: A function in numba's subset of Python. It is returned unchanged.
    """
    numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


def jit_entry_point[Function: Callable[..., Any]](
    *dependencies: ModuleType,
) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function for calls from Python and caches it on disk.

    The cache is invalidated by a change to the function's own file, to `dlx_agenda`, to the limits
    that size its records, or to `dependencies`.

    Args:
        *dependencies: Other modules or packages that define compiled code that the function calls.
            A package includes its subpackages.
    """

    def compile_function(function: Function) -> Function:
        # numba checks only the function's own file for staleness, but it names the cache file
        # after `__qualname__`.
        function.__qualname__ += f"_{_compute_cache_key(dlx_agenda, *dependencies)}"
        return dlx.cached(numba.njit, **_OPTIONS)(function)

    return compile_function


@functools.cache
def _compute_cache_key(*modules: ModuleType) -> str:
    """Return a hash of the record size limits and of the source files of `modules`."""
    digest = hashlib.sha256(f"{MAX_SLOTS},{MAX_HYPOTHESES}".encode())
    for module in modules:
        file = Path(inspect.getfile(module))
        is_package = hasattr(module, "__path__")
        for source in sorted(file.parent.rglob("*.py")) if is_package else [file]:
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
