"""Compiled loops: their decorator, their cache on disk, and the structures that they share."""

import re
from collections.abc import Callable
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numba
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import InTreeCacheLocator
from numba.experimental import structref
from numba.extending import intrinsic

# Unless told, a loop takes `fastmath` from its first caller, and then no longer sees a NaN.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,
}
_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (divrec_core[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _sources(path: Path) -> frozenset[Path]:
    """A module and everything of divrec's that it imports."""
    found = {path}
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        base = _ROOT.joinpath(*module.split("."))
        for source in [base, *(base / name for name in re.findall(r"\w+", names))]:
            if source.with_suffix(".py").is_file():
                found |= _sources(source.with_suffix(".py"))
    return frozenset(found)


@cache
def _fingerprint(path: Path) -> str:
    texts = [(source.relative_to(_ROOT).parts, source.read_bytes()) for source in sorted(_sources(path))]
    return sha256(repr(texts).encode()).hexdigest()[:16]


class CacheLocator(InTreeCacheLocator):
    """Files machine code in the user's cache under a hash of all the source behind it.

    numba alone checks only a function's own file, and so keeps stale copies of what it calls.
    """

    _py_file: str

    def get_cache_path(self) -> str:
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("divrec"))  # type: ignore[attr-defined]
        return str(root / f"numba-{numba.__version__}" / _fingerprint(Path(self._py_file)))


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached. Takes its options, as in `@compiled(fastmath=True)`."""
    if function is None:
        return partial(compiled, **options)
    config: Any = numba.config
    before, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}.CacheLocator"
    try:
        loop = numba.njit(**_OPTIONS | options)(function)
    finally:
        config.CACHE_LOCATOR_CLASSES = before
    # numba would compile a loop once more for each constant that another loop passes to it.
    if template := getattr(loop, "get_call_template", None):
        loop.get_call_template = lambda args, named: template(tuple(map(numba.types.unliteral, args)), named)
        # numba takes a microsecond of each call to find the type of a `Structure`, which has it at hand.
        type_of = loop.typeof_pyval
        loop.typeof_pyval = lambda value: value._type if type(value) is Structure else type_of(value)
    return loop


def inlined(function: Callable[..., Any]) -> Any:
    """For a step of a hot loop that takes no `Structure`, allocates nothing and returns no array.

    It then need not count references to its arrays, which costs more than most such steps.
    """
    return compiled(function, _nrt=False, forceinline=True)


def direct(loop: Any) -> Any:
    """Calls a `compiled` loop from Python, always with the same types. It saves finding them each time."""
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or loop.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return call


@intrinsic
def _prefetch(_context: Any, array: Any, offset: Any) -> Any:
    """Asks the processor to fetch the memory at a byte offset of an array, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, number = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]]), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])

    return numba.types.void(array, numba.types.int64), emit


prefetch: Any = _prefetch


@intrinsic
def _borrow(_context: Any, arrays: Any, position: Any) -> Any:
    """`arrays[position]` of a typed list, unchecked, and valid only while the list holds that array.

    It skips the reference count, whose atomic update waits for memory that is seldom in the cache.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, pointer = signature.return_type, cgutils.voidptr_t
        start = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(pointer, [pointer]), "numba_list_base_ptr"
        )
        first = builder.call(start, [context.make_helper(builder, signature.args[0], args[0]).data])
        place = builder.gep(builder.bitcast(first, context.get_data_type(kind).as_pointer()), [args[1]])
        array = context.make_array(kind)(context, builder, context.unpack_value(builder, kind, place))
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()

    return arrays.item_type(arrays, numba.types.int64), emit


borrow: Any = _borrow


@structref.register
class _StructureType(numba.types.StructRef):
    pass


class Structure(structref.StructRefProxy):
    """Named fields that compiled loops read and replace. Python only passes it along."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


structref.define_boxing(_StructureType, Structure)
new: Any = structref.new


def structure(**fields: Any) -> Any:
    """The numba type of a `Structure`. Compiled code makes one with `new(that_type)`."""
    return _StructureType(list(fields.items()))
