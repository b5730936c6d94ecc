"""A kernel's call as plain memory, so that compiled code on any thread can make it, as often as it likes.

A *call* is a row of int64: the address of a trampoline, that of the kernel, the number of parts, and the arguments.
The trampoline is a few instructions that load the arguments and jump to the kernel. Going through addresses means that
each kernel is compiled once, and not again inside whatever runs it.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpu_core.arrays import Longs
from gpu_core.jit import kernel, source_digest

CALL_WORDS = 256
_TRAMPOLINE, _KERNEL, PARTS, _ARGUMENTS = range(4)
PARTS_ARGUMENT = _ARGUMENTS + 1  # of a parallel kernel
# A kernel that keeps nothing by part may take this many: one for each thread that is free when it runs.
ANY_PARTS = -1

_WORD = ir.IntType(64)
# It takes a call and a part, and returns whether the kernel raised.
_TRAMPOLINE_TYPE = ir.FunctionType(_WORD, [_WORD.as_pointer(), _WORD])


def write_call(call: Longs, function: Any, parts: int, arguments: tuple[Any, ...]) -> None:
    """Fill in a call of a Numba function that returns nothing. The caller must keep the arrays alive."""
    write, addresses = _writer(function)
    signature = write(call, parts, arguments)
    if signature not in addresses:
        argument_types = tuple(map(numba.typeof, arguments))
        function.compile(argument_types)
        compiled = function.overloads[argument_types]
        addresses[signature] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    call[_KERNEL] = addresses[signature]


@intrinsic
def make_call(typing_context: Any, address: Any, part: Any) -> Any:
    """Run one part of the call at an address. Returns 1 if the kernel raised, and otherwise 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call = builder.inttoptr(arguments[0], _WORD.as_pointer())
        trampoline = builder.load(builder.gep(call, [_WORD(_TRAMPOLINE)]))
        return builder.call(builder.inttoptr(trampoline, _TRAMPOLINE_TYPE.as_pointer()), [call, arguments[1]])

    return types.int64(types.int64, types.int64), generate


@cache
def _writer(function: Any) -> tuple[Callable[[Longs, int, tuple[Any, ...]], int], dict[int, int]]:
    """A kernel's own copy of `_write`, and its addresses by signature.

    Its cache file names the arguments' classes, so it must go out of use when the kernel's source changes.
    """
    copy = FunctionType(_write.__code__, _write.__globals__)
    copy.__qualname__ = f"{function.__name__}.{source_digest(function)}"
    return kernel(copy), {}


def _write(call: Longs, parts: int, arguments: tuple[Any, ...]) -> int:
    call[PARTS] = parts
    signature: int = _write_arguments(call, arguments)
    return signature


@intrinsic
def _write_arguments(typing_context: Any, call: Any, arguments: Any) -> Any:
    """Write the arguments and their trampoline. Returns a hash of their types."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if context.get_abi_sizeof(context.get_value_type(arguments)) > 8 * (CALL_WORDS - _ARGUMENTS):
            raise TypeError(f"A call has no room for {arguments}.")
        digest = int.from_bytes(hashlib.sha256(str(arguments).encode()).digest()[:7])
        words = context.make_array(call)(context, builder, values[0]).data
        trampoline = _trampoline(context, builder.module, arguments, f"trampoline_{digest}")
        builder.store(builder.ptrtoint(trampoline, _WORD), builder.gep(words, [_WORD(_TRAMPOLINE)]))
        builder.store(_borrowed(builder, arguments, values[1]), _arguments_in(context, builder, words, arguments))
        return _WORD(digest)

    return types.int64(call, arguments), generate


def _trampoline(context: Any, module: Any, arguments: Any, name: str) -> Any:
    """Generate the function that makes calls with these arguments.

    A first argument that is an int64 has the part added. That leaves a serial kernel's as it is: its only part is 0.
    """
    function = ir.Function(module, _TRAMPOLINE_TYPE, name)
    function.linkage = "internal"
    builder, (call, part) = ir.IRBuilder(function.append_basic_block()), function.args
    values = list(cgutils.unpack_tuple(builder, builder.load(_arguments_in(context, builder, call, arguments))))
    if arguments[0] == types.int64:
        values[0] = builder.add(values[0], part)
    convention, address = context.call_conv, builder.load(builder.gep(call, [_WORD(_KERNEL)]))
    callee = builder.inttoptr(address, convention.get_function_type(types.none, arguments.types).as_pointer())
    status, _ = convention.call_function(builder, callee, types.none, arguments.types, values)
    builder.ret(builder.zext(status.is_error, _WORD))
    return function


def _arguments_in(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return builder.bitcast(builder.gep(call, [_WORD(_ARGUMENTS)]), context.get_value_type(arguments).as_pointer())


def _borrowed(builder: Any, value_type: Any, value: Any) -> Any:
    """The value without its arrays' reference counts, which last only as long as the function that writes the call."""
    if isinstance(value_type, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for position, member in enumerate(value_type.types if isinstance(value_type, types.BaseTuple) else ()):
        value = builder.insert_value(
            value, _borrowed(builder, member, builder.extract_value(value, position)), position
        )
    return value
