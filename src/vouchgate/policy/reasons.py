"""Why a request went where it did. Users' scripts depend on these values."""

from enum import StrEnum


class Tier(StrEnum):
    LOCAL = "local"
    CAPABLE = "capable"


class Reason(StrEnum):
    # Served locally
    VERIFIED = "verified"
    CHECKED = "checked"
    REVIEWED = "reviewed"
    TOOL_CALL = "tool_call"
    TRUSTED = "trusted"
    # Served locally, because it could not escalate
    KEPT_LOCAL = "kept_local"
    OVER_BUDGET = "over_budget"
    # The client's own choice, of either tier
    REQUESTED = "requested"
    REGENERATED = "regenerated"
    # No attempt was made
    PASSTHROUGH = "passthrough"
    MODE_OFF = "mode_off"
    KILL_SWITCH = "kill_switch"
    SHADOW = "shadow"
    CLIENT_COMPACTION = "client_compaction"
    HELD = "held"
    LOCAL_TURN_BUDGET = "local_turn_budget"
    UNSUPPORTED_CONTENT = "unsupported_content"
    BREAKER_OPEN = "breaker_open"
    LOCAL_BUSY = "local_busy"
    PREDICTED_HARD = "predicted_hard"
    # The attempt failed
    HEDGED = "hedged"
    CONTEXT_OVERFLOW = "context_overflow"
    LOCAL_TIMED_OUT = "local_timed_out"
    LOCAL_UNAVAILABLE = "local_unavailable"
    # The attempt was rejected
    MALFORMED_TOOL_CALL = "malformed_tool_call"
    STUCK = "stuck"
    UNVERIFIED_ACTION = "unverified_action"
    TOOL_ERRORS = "tool_errors"
    INVALID_OUTPUT = "invalid_output"
    CHECK_FAILED = "check_failed"
    CODING = "coding"
    UNVERIFIED = "unverified"
    # The loss account could not afford it
    LEARNING = "learning"
    LOSS_BUDGET = "loss_budget"

    @property
    def tier(self) -> Tier:
        """For `REQUESTED`, the decision has the tier that was asked for."""
        return Tier.LOCAL if self in _SERVED_LOCALLY else Tier.CAPABLE


_SERVED_LOCALLY = (
    Reason.VERIFIED,
    Reason.CHECKED,
    Reason.REVIEWED,
    Reason.TOOL_CALL,
    Reason.TRUSTED,
    Reason.KEPT_LOCAL,
    Reason.OVER_BUDGET,
)
OUTSIDE_THE_ACCOUNT = (Reason.REQUESTED, Reason.KEPT_LOCAL, Reason.OVER_BUDGET)
