"""One request's journey: attempt, gather evidence, decide, escalate."""
