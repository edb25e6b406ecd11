"""The text that the gateway itself sends to models."""

from hashlib import sha256
from importlib.resources import files


def _read(name: str) -> str:
    return files(__name__).joinpath(f"{name}.txt").read_text("utf-8").strip()


# One system prompt, and the question after the record: a server then reuses its prefix cache
# from one check to the next, and a small judge answers the question rather than the record.
REVIEWER = _read("reviewer")
READOUT = _read("readout")
DELIBERATION = _read("deliberation")
EVIDENCE = _read("evidence")
ANSWER = _read("answer")
LABELLER = _read("labeller")
TYPING = _read("typing")
TRAJECTORY = _read("trajectory")

# Scores are comparable only under one wording, so whatever stores them records this.
_VERIFIERS = (REVIEWER, READOUT, DELIBERATION, EVIDENCE, ANSWER, LABELLER, TYPING, TRAJECTORY)
VERSION = "p" + sha256("\0".join(_VERIFIERS).encode()).hexdigest()[:8]  # "p": never a number

# For the model that grades an answer against a reference.
GRADE = _read("grade")
# For the judge, where code cannot tell whether two samples agree.
COMPARISON = _read("comparison")

# For the capable tier, when it takes over.
HANDOFF = _read("handoff")
CLAIM = _read("claim")
DIGEST = _read("digest")

# For the capable tier as a reviewer, and for the local model that gets its advice.
REVIEW = _read("review")
UNSTICK = _read("unstick")
ADVICE = _read("advice")
ADVICE_CLAIM = _read("advice_claim")
