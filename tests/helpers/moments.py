"""Act at a chosen moment of a call, as Ctrl-C or another thread would, but repeatably."""

import contextvars
import os
import sys
import threading
from pathlib import Path

import tallybayes as tb

PACKAGE = f"{Path(tb.__file__).parent}{os.sep}"
# Python reserves the numbers 0, 1, 2 and 5 for debuggers, coverage, profilers and optimisers.
TOOL = 4
EVENTS = sys.monitoring.events


def run_with_action(call, action=None, moment=None):
    """Run `call`, and `action` at that moment of it. Returns its result and its number of moments.

    A moment comes before each line of the package that this thread runs, and before each Python
    function that the package or its kernels call.
    """
    thread, n_moments = threading.get_ident(), 0

    def tick():
        nonlocal n_moments
        if threading.get_ident() != thread:
            return
        n_moments += 1
        if n_moments - 1 == moment:
            sys.monitoring.set_events(TOOL, EVENTS.NO_EVENTS)
            action()

    def on_line(code, line):
        if not code.co_filename.startswith(PACKAGE):
            return sys.monitoring.DISABLE
        return tick()

    def on_start(code, offset):
        # A thread's first function has no caller.
        if threading.get_ident() != thread:
            return
        caller = sys._getframe(2).f_code.co_filename
        # Finalisers run whenever memory is collected, and Python discards what they raise.
        is_finaliser = code.co_name == "__del__" or "weakref" in code.co_filename
        if caller.startswith(PACKAGE) and not is_finaliser:
            tick()

    sys.monitoring.use_tool_id(TOOL, "moments")
    try:
        sys.monitoring.register_callback(TOOL, EVENTS.LINE, on_line)
        sys.monitoring.register_callback(TOOL, EVENTS.PY_START, on_start)
        sys.monitoring.set_events(TOOL, EVENTS.LINE | EVENTS.PY_START)
        # In a context of its own, an `np.errstate` that is cut short reaches no other test.
        result = contextvars.copy_context().run(call)
    finally:
        sys.monitoring.free_tool_id(TOOL)
    return result, n_moments


def try_moments(is_late, n_moments, n_spread):
    """Try some moments all over a call, and those at which its outcome turns.

    `is_late(moment)` checks that the outcome is the early one or the late one, and says which.
    Any third outcome on the way from one to the other lasts for a moment at least, so bisection
    cannot miss it. With TALLYBAYES_EVERY_MOMENT set, all moments are tried.
    """
    assert n_moments > 1, "The call ran no code of the package."
    step = 1 if os.environ.get("TALLYBAYES_EVERY_MOMENT") else max(1, n_moments // n_spread)
    # How many tasks the calling thread takes differs from run to run, so the last is far later.
    moments = [*range(0, n_moments, step), n_moments, 10 * n_moments]
    outcomes = [is_late(moment) for moment in moments]
    assert not outcomes[0]
    assert outcomes[-1]
    for place in range(len(moments) - 1):
        if outcomes[place] == outcomes[place + 1]:
            continue
        low, high = moments[place : place + 2]
        while high - low > 1:
            middle = (low + high) // 2
            if is_late(middle) == outcomes[place]:
                low = middle
            else:
                high = middle
