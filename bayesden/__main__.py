"""The process around the command line: its environment, its signals and its end."""

import gc
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_CLOSED_PIPE_STATUS = 141
_REUSED_BYTES = 30 << 20
_COMPLETE = "_BAYESDEN_COMPLETE"


class _Stopped(BaseException):
    """Unwinds the job, so that its unfinished files are removed."""


def _stop(number: int, _frame: FrameType | None) -> NoReturn:
    # A second Ctrl-C must not cut the clean-up short.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


def main() -> NoReturn:
    # The work is spread over threads and processes already, and BLAS's own threads slow the start.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    # With standard error closed, a library's messages would land in the first file to be opened.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    # Importing makes many objects and no garbage.
    gc.set_threshold(200_000)
    # After freeing so large a block, glibc reuses smaller ones, which spares their page faults.
    bytes(_REUSED_BYTES)
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        from bayesden.cli.main import bayesden, run

        if _COMPLETE in os.environ:
            bayesden.main(prog_name="bayesden", complete_var=_COMPLETE)
        status = run(sys.argv[1:])
    except _Stopped as stopped:
        # Ending by the signal itself tells a calling shell to stop too.
        signal.signal(stopped.args[0], signal.SIG_DFL)
        signal.raise_signal(stopped.args[0])
        status = 128 + stopped.args[0]
    except BrokenPipeError:
        # Python would flush standard output again on its way out, and complain.
        os._exit(_CLOSED_PIPE_STATUS)
    # Spares the interpreter a last search for garbage.
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
