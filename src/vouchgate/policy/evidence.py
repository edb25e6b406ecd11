"""What came of running a check. Unlike a verifier's verdict, it is nobody's opinion."""

from enum import StrEnum


class Checked(StrEnum):
    """Only `PASSED` approves. The others say why not."""

    PASSED = "passed"
    FAILED = "failed"
    NO_CODE = "no_code"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    TOO_MUCH_OUTPUT = "too_much_output"
    BROKEN = "broken"  # the check itself raised, or could not start


class LastCheck(StrEnum):
    """How an agent's last test, build or lint command went."""

    PASSED = "passed"
    FAILED = "failed"
    OUTDATED = "outdated"  # it passed, and then files changed
