"""Each reason in words: what it means, and what would have changed it."""

from typing import NamedTuple


class Wording(NamedTuple):
    meaning: str
    changes: tuple[str, ...] = ()  # none: they depend on the evidence


_REASONS = {
    "verified": Wording("The evidence supported the attempt."),
    "checked": Wording(
        "A check ran on the attempt, and passed.",
        ("A check that failed, broke or ran out of time would have escalated it.",),
    ),
    "tool_call": Wording(
        "A well-formed tool step, which is served unverified.",
        (
            "A malformed call or a stuck run would have escalated it.",
            "A call that `final_calls` matches would have been judged as an answer.",
        ),
    ),
    "reviewed": Wording(
        "The capable model reviewed the turn's work, and passed it.",
        ("A fault goes back to the local model as advice, up to `max_revisions` times.",),
    ),
    "unverified_action": Wording(
        "A consequential call was not confirmed, so the capable model took the step.",
        (
            "Identifiers from the conversation, and the same call from a second sample, serve it.",
            "A call that `unguarded_tools` matches is served like an edit.",
        ),
    ),
    "requested": Wording(
        "The client chose the tier.",
        ("Without `:local`, `:capable` or `x-vouchgate-tier`, the gate decides.",),
    ),
    "regenerated": Wording(
        "The client asked again for an answer that had just been served locally.",
        ("`escalate_on_regenerate = false` attempts it again.",),
    ),
    "kept_local": Wording(
        "The request has something that must stay local, so it could not escalate.",
        ("A request with no secret or `keep_local` match, or a `private` capable server.",),
    ),
    "over_budget": Wording(
        "It could not escalate: a cap was reached, or that would cost more than the picked model.",
        (
            'A higher `max_spend`. With `over_budget = "error"` the client gets a 402.',
            "Picking the route's own name in the client allows a dearer model.",
        ),
    ),
    "trusted": Wording(
        "Requests like it have been easy, so it was streamed as it came, unverified.",
        ("Bad audits of such requests, or `stream_early = false`, would have it judged first.",),
    ),
    "predicted_hard": Wording(
        "Attempts at requests like it have nearly always been in vain, so none was made.",
        ("One in ten is still attempted. When those go well, all are attempted again.",),
    ),
    "hedged": Wording(
        "The attempt was slow, and the capable model, called beside it, answered first.",
        ("A faster local model, or a higher `hedge_after_seconds`.",),
    ),
    "passthrough": Wording(
        "The route has one target and no gate.",
        ('A route with `type = "vgr"` tries a local model first.',),
    ),
    "mode_off": Wording(
        "The route's gate is off.",
        ('`mode = "active"` tries the local model first, and `"shadow"` only records the try.',),
    ),
    "kill_switch": Wording(
        "The kill switch was engaged, so no local model was tried.",
        ('An admin releases it with `PUT /v1/kill-switch` and the body `{"engaged": false}`.',),
    ),
    "shadow": Wording(
        "In shadow mode the capable model serves everything.",
        ('`mode = "active"` lets the gate decide.',),
    ),
    "client_compaction": Wording(
        "The client asked for a summary to replace its history, so no local model was tried.",
        ("No setting changes this: later replies depend on that summary, and nothing checks it.",),
    ),
    "held": Wording(
        "The turn had escalated before.",
        ("The user's next message ends the hold, unless `latch_escalation` is on.",),
    ),
    "local_turn_budget": Wording(
        "The turn had used up its local time.",
        ("A higher `local_turn_budget_seconds` gives the local model longer.",),
    ),
    "unsupported_content": Wording(
        "The request has media, several choices, or something that only its provider can serve.",
        (
            "A self-contained text request for one choice would have been attempted.",
            "So would one with up to eight images, under `local_supports_images`.",
        ),
    ),
    "breaker_open": Wording(
        "The local model was skipped: `breaker_threshold` attempts in a row had met an outage.",
        (
            "After `breaker_cooldown_seconds`, one request tries it again. A reply ends the pause.",
            "`vouchgate doctor` tests the local server, and names any fault.",
        ),
    ),
    "local_busy": Wording(
        "The local model had no free slot.",
        ("A higher `max_concurrent` or `max_queue_seconds` on the local target admits more.",),
    ),
    "context_overflow": Wording(
        "The request did not fit the local model's window.",
        ("A shorter history, or a larger window on the local server and in `context_window`.",),
    ),
    "local_timed_out": Wording(
        "The attempt ran out of time.",
        ("A faster local model, or a higher `deadline_seconds` (and the client's `timeout_ms`).",),
    ),
    "local_unavailable": Wording(
        "The local model gave an error.",
        ("A working local server. `vouchgate doctor` names the fix.",),
    ),
    "malformed_tool_call": Wording(
        "A tool call was unknown, invalid, cut off, or leaked into the text.",
        ("A well-formed call. `vouchgate doctor` tests the local model's tool calling.",),
    ),
    "stuck": Wording("The run was stuck."),
    "tool_errors": Wording("Failed tool results ruled the answer out."),
    "invalid_output": Wording(
        "The attempt was not the JSON that the request asked for.",
        ("Valid JSON, in the request's schema, would have been judged on its merits.",),
    ),
    "check_failed": Wording("A check did not pass, and no opinion outweighs that."),
    "coding": Wording(
        "The task was code, and no check could run on it.",
        (
            "A pass from the route's `checker`, or from one of its `custom_checks`, serves code.",
            "A `checker` with no `command` needs asserts, doctests or tests in the task itself.",
        ),
    ),
    "unverified": Wording("The evidence did not support the attempt."),
    "learning": Wording(
        "The loss account has too few answers to serve any locally yet.",
        ("More answers. A higher `max_loss` needs fewer, but opens a new account.",),
    ),
    "loss_budget": Wording(
        "The loss account could not afford to serve the attempt.",
        ("A higher score, more good audits, or a higher `max_loss`, which opens a new account.",),
    ),
}
_UNKNOWN = Wording("Another version of vouchgate recorded this reason.")


def wording_of(reason: str) -> Wording:
    return _REASONS.get(reason, _UNKNOWN)
