"""Run code that nobody has read. There is no way to run it outside a sandbox."""

import sys

from vouchgate.errors import SetupError
from vouchgate.sandbox.bubblewrap import Bubblewrap
from vouchgate.sandbox.jobs import Job, Limits, Outcome, Sandbox, Stopped

__all__ = ["Job", "Limits", "Outcome", "Sandbox", "Stopped", "find_sandbox"]


def find_sandbox() -> Sandbox:
    """This system's back end. Only a run shows whether it can start."""
    if sys.platform != "linux":
        raise SetupError("the sandbox needs Linux. Run vouchgate there, or in WSL 2 or a VM.")
    return Bubblewrap()
