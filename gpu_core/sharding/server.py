"""A shard's end of the line: it runs the steps that arrive, and replies with the last one's result."""

import io
import pickle
import traceback
from contextlib import nullcontext

from gpu_core.backends.interface import Backend
from gpu_core.sharding.cluster import Order, Reply
from gpu_core.sharding.host import OpenTables, ShardHost


class ShardServer:
    """It serves any number of trainings in turn. Call it from the thread that opened the back end."""

    def __init__(self, backend: Backend, open_tables: OpenTables) -> None:
        self._host = ShardHost(backend, open_tables)

    def handle(self, message: bytes) -> bytes:
        """Never raises: an error travels in the reply, and the coordinator raises it."""
        try:
            return pickle.dumps(self._run(message), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            error.add_note(f"In a shard:\n{traceback.format_exc()}")
            return pickle.dumps(Reply(error=_portable(error)))

    def _run(self, message: bytes) -> Reply:
        host, orders, result = self._host, io.BytesIO(message), None
        while orders.tell() < len(message):
            order: Order = pickle.load(orders)
            stage = "set_up" if order.role == "host" else "host_logic"
            with host.profiler.stage(stage) if host.profiler else nullcontext():
                member = host if order.role == "host" else getattr(host, order.role)
                result = getattr(member, order.step)(*order.arguments)
        return Reply(result, profile=host.profiler.take_report() if host.profiler else None)


def _portable(error: Exception) -> Exception:
    """An exception whose class takes arguments of its own may not survive pickling."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
