"""What the risk score, the policy table and the veto each make of a recorded run."""

from dataclasses import dataclass

from vouchgate.conversation.messages import Json
from vouchgate.conversation.turns import current_turn
from vouchgate.policy.branch import Branch
from vouchgate.policy.evidence import LastCheck
from vouchgate.policy.risk import risk_of
from vouchgate.policy.run import Run
from vouchgate.policy.table import Policy, rule_for
from vouchgate.policy.veto import last_check
from vouchgate.tuning.runs.recorded import Labels, RecordedRun


@dataclass(frozen=True)
class Scored:
    labels: Labels
    risk: float
    ruled_out: bool  # by the table's `agentic` rows, before any verifier is asked
    vetoed: bool

    def as_row(self) -> Json:
        labels = {name: value for name, value in vars(self.labels).items() if value is not None}
        return {**labels, "risk": self.risk, "ruled_out": self.ruled_out, "vetoed": self.vetoed}


def score(run: RecordedRun) -> Scored:
    turn = current_turn(run.request.messages)
    return Scored(
        run.labels,
        round(risk_of(run.request, turn, run.answer), 6),
        ruled_out=not rule_for(Branch.AGENTIC, Run.of(turn), Policy()).is_open,
        vetoed=last_check(turn.steps, run.answer.calls) not in (None, LastCheck.PASSED),
    )
