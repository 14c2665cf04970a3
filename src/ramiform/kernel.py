"""The one way in which the package compiles a function."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.errors import NumbaError

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# With these versions, two shortcuts through Numba's internals have been tested. Any other version
# is used through its public options alone, and starts more slowly.
KNOWN_INTERNALS = (0, 63) <= numba.version_info.short <= (0, 68)
PRIVATE_OPTIONS: dict[str, Any] = {"no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, keep it on disk, and release the GIL while it runs.

    Numba's cache watches only the kernel's own file, so a kernel calls kernels of its own module
    alone. Each mix of dtypes and read-only flags is compiled anew: pass the same kinds each time.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    try:
        if KNOWN_INTERNALS:
            compiled = numba.njit(**OPTIONS, **PRIVATE_OPTIONS)(function)
            compiled._cache = _quick_cache()(function)
        else:
            compiled = numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:
        # With nowhere to write (read-only install and home), it is compiled in each process.
        return cast(Function, numba.njit(**OPTIONS)(function))
    compiled.compile = partial(_compile, compiled, compiled.compile)
    return cast(Function, compiled)


def _compile(compiled: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """Compile afresh if the cache fails, as after a crash or on a full disk."""
    try:
        return load_or_compile(signature)
    except NumbaError:
        raise
    except Exception:  # a damaged pickle can raise anything
        module = compiled.__module__.rpartition(".")[2]
        for file in Path(compiled.stats.cache_path).glob(f"{module}.{compiled.__name__}-*.nb[ic]"):
            with suppress(OSError):
                file.unlink()
        return load_or_compile(signature)


@cache
def _quick_cache() -> Any:
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class QuickCache(FunctionCache):
        """Loads a kernel without first setting up the compiler, which a short command notices."""

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            rtsys.initialize(target_context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)

    return QuickCache


class _FirstCompilation(event.Listener):
    """Says once why a first run waits. The command shows this; a program may, through logging."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.said and str(compilation.data["dispatcher"].__module__).startswith("ramiform"):
            self.said = True
            logging.getLogger("ramiform").info(
                "First use: compiling for this computer. This is kept, so later runs are faster."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
