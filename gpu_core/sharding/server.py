"""A shard's end of the line: it runs the steps that arrive, and replies with the last one's result."""

import io
import pickle
import traceback
from contextlib import nullcontext, suppress

from gpu_core.backends.cuda.full_card import DeviceOutOfMemory, is_device_out_of_memory
from gpu_core.backends.interface import Backend
from gpu_core.sharding.cluster import Call, Reply
from gpu_core.sharding.host import OpenTables, ShardHost
from gpu_core.sharding.packing import Packed, pack


class ShardServer:
    """It serves any number of trainings in turn. Call it from the thread that opened the back end."""

    def __init__(self, backend: Backend, open_tables: OpenTables) -> None:
        self._host = ShardHost(backend, open_tables)

    def handle(self, message: Packed) -> Packed:
        """Never raises: an error travels in the reply, and the coordinator raises it."""
        try:
            return pack(self._run(message))
        except Exception as error:
            portable = _portable(error)
            portable.add_note(f"In a shard:\n{traceback.format_exc()}")
            return pack(Reply(error=portable))

    def _run(self, message: Packed) -> Reply:
        host, calls, result = self._host, io.BytesIO(message), None
        while calls.tell() < len(message):
            call: Call = pickle.load(calls)
            stage = "set_up" if call.role == "host" else "host_logic"
            with host.profiler.stage(stage) if host.profiler else nullcontext():
                member = host if call.role == "host" else getattr(host, call.role)
                result = getattr(member, call.step)(*call.arguments)
        return Reply(result, profile=host.profiler.take_report() if host.profiler else None)


def _portable(error: Exception) -> Exception:
    """The coordinator may lack the package of an exception's class, such as CuPy, and some do not survive pickling."""
    package = type(error).__module__.partition(".")[0]
    if package in ("builtins", "gpu_core"):
        with suppress(Exception):
            pickle.loads(pickle.dumps(error))
            return error
    if is_device_out_of_memory(error):
        return DeviceOutOfMemory(f"A shard needs more than the card has: {error}")
    if isinstance(error, MemoryError):
        return MemoryError(str(error))
    if isinstance(error, OSError):
        return OSError(*error.args)
    return RuntimeError(f"{type(error).__name__}: {error}")
