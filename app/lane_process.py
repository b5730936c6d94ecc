"""A process of the API's lane. It is sent the settings, and then calls to make, one at a time."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread

import pyarrow as pa

import app.main  # noqa: F401  It imports every table and every function that may be called.
from app.core import logs
from app.core.actors import acting_as
from app.core.context import Context
from app.core.outage import failing_fast
from app.core.processes import offer_to_memory_killer, stop_with_parent
from app.http.lane import receive, send
from gpu_core.api.training import warm_up_explanations, warm_up_prediction

_NICENESS = 5  # Any more, and a job that fills the cores would starve the lane.


def main(connection: Connection) -> None:
    logs.configure()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinding removes the scratch files of a call under way.
    Thread(target=stop_with_parent, daemon=True).start()
    warm_up_prediction()
    _yield_to_the_api()
    warm_up_explanations()
    with suppress(EOFError, ConnectionError):
        context = Context.open(receive(connection))
        with failing_fast(context.database):
            send(connection, True)  # It is ready.
            while True:
                _answer(connection, context)
                pa.default_memory_pool().release_unused()


def _yield_to_the_api() -> None:
    """Lower this process's priority, for the cores and for memory."""
    os.nice(_NICENESS)
    offer_to_memory_killer()
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))  # Where sessions share the cores, only this counts.


def _answer(connection: Connection, context: Context) -> None:
    actor, function, arguments, named = receive(connection)
    try:
        with acting_as(actor):
            result = function(context, *arguments, **named)
    except Exception as error:
        error.add_note(traceback.format_exc())  # A pickle holds no traceback.
        send(connection, (None, error))
    else:
        send(connection, (result, None))


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
