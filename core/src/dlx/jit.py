"""On-disk caching of plugins' compiled functions. The core itself compiles nothing."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, cast


def cached[Function: Callable[..., Any]](
    jit: Callable[..., Any], **options: Any
) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function with an on-disk cache.

    `@dlx.cached(numba.njit)` is `@numba.njit(cache=True)` for a function that Python calls, but it
    also works if the cache is truncated or cannot be written.

    Args:
        jit: the compiler's decorator, such as `numba.njit`.
        **options: further arguments for `jit`.
    """

    def compile_function(function: Function) -> Function:
        try:
            compiled = jit(cache=True, **options)(function)
        except RuntimeError:  # numba found no writable cache directory.
            compiled = jit(**options)(function)

        @functools.wraps(compiled, updated=())
        def call_compiled(*args: Any, **kwargs: Any) -> Any:
            try:
                return compiled(*args, **kwargs)
            except pickle.UnpicklingError, EOFError:
                compiled.recompile()  # This also clears the corrupt cache.
                return compiled(*args, **kwargs)
            except OSError:  # numba has compiled the function, and only failed to cache it.
                return compiled(*args, **kwargs)

        return cast("Function", call_compiled)

    return compile_function
