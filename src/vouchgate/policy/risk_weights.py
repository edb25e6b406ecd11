"""The risk score's weights, in log-odds. `benchmarks/risk.py` writes this file."""

BIAS = -2.19
WEIGHTS = {
    "unfinished": 0.47,
    "claim_without_work": 1.00,
    "gives_up": 1.00,
    "asks_instead": 1.23,
    "promises": 0.27,
    "calls_a_person": 0.85,
    "task_length": 1.29,
    "changes_not_made": 0.95,
    "agreed_not_done": 0.25,
    "user_lacks_facts": 0.45,
    "idle_turns": 0.52,
    "no_calls": 0.92,
    "repeats": 0.40,
    "last_call_failed": 0.73,
    "found_nothing": 1.00,
    "tools_left_failing": 0.86,
    "rework": 0.70,
    "further_actions": 0.55,
    "acts_before_looking": 0.85,
    "ungrounded": 0.50,
    "last_check_failed": 2.20,
    "untested_edits": 0.70,
    "long_run": 0.70,
}
