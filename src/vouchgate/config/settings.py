"""One class for each table of the config file. A key's `description` completes "must be …"."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from vouchgate.config.check_settings import CheckerSettings, Functions
from vouchgate.config.prices import Price
from vouchgate.config.tables import key_path
from vouchgate.policy.branch import Branch
from vouchgate.policy.table import Policy, Share, Thresholds
from vouchgate.policy.tool_calls import FINAL_CALLS

ANY_MODEL = "*"  # as a target's id: whichever model the client asked for
MAX_REPLY_BYTES = 64 * 2**20
LOSS_CONFIDENCE = 0.9
_ANY_SCORE = Thresholds(answer=0, default=0, chat=0, agentic=0)  # the account has the cut-off
BREAKER_THRESHOLD, BREAKER_COOLDOWN_SECONDS = 5, 30

Name = Annotated[
    str,
    Meta(
        pattern=r"\A[^\x00-\x20\x7f][^\x00-\x1f\x7f]*\Z",
        description="a name in quotes, on one line",
    ),
]
Words = Annotated[str, Meta(description="text in quotes")]
ProfileName = Literal[
    "plain",
    "deepseek",
    "gemini",
    "gemma",
    "groq",
    "mistral",
    "no_system_role",
    "openai_reasoning",
    "openrouter_claude",
    "openrouter_gemini",
]
_CHEAP_EVIDENCE = ("readout", "confidence", "grounding", "signs", "risk")
_EVIDENCE = (*_CHEAP_EVIDENCE, "agreement")
Evidence = Annotated[
    tuple[Annotated[str, Meta(pattern=rf"\A(?:{'|'.join(_EVIDENCE)})\Z")], ...],
    Meta(min_length=1, description=f"a list of some of {json.dumps(_EVIDENCE)}"),
]
Urls = Annotated[str | tuple[str, ...], Meta(description="a URL in quotes, or a list of them")]
Names = Annotated[tuple[Name, ...], Meta(description='a list of names, such as ["a", "b"]')]
Prefixes = Annotated[
    tuple[Annotated[str, Meta(pattern=r"\A\S")], ...],
    Meta(description='a list of texts that begin with no space, such as ["Observation:"]'),
]
Patterns = Annotated[
    tuple[Annotated[str, Meta(min_length=1)], ...],
    Meta(description=r"a list of regular expressions in single quotes, such as ['ACME-\d+']"),
]
Flag = Annotated[bool, Meta(description="true or false, without quotes")]
Revisions = Annotated[int, Meta(ge=0, le=10, description="a whole number from 0 to 10")]
Review = Annotated[bool | Literal["risky"], Meta(description='true, false or "risky"')]
Count = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Size = Annotated[int, Meta(gt=0, description="a whole number above 0")]
Duration = Annotated[float, Meta(gt=0, le=1e12, description="a number above 0, without a unit")]
Wait = Annotated[float, Meta(ge=0, le=1e12, description="a number, 0 or more, without a unit")]
Loss = Annotated[
    float, Meta(gt=0, lt=1, description="a share above 0 and below 1, such as 0.05 for 5%")
]
Confidence = Annotated[
    float, Meta(ge=0.5, lt=1, description="a share from 0.5 to below 1, such as 0.9 for 90%")
]
Body = Annotated[dict[str, Any], Meta(description="a table, such as { top_k = 20 }")]
Labels = Annotated[
    dict[str, str] | tuple[str, ...],
    Meta(description='a table of texts, such as { team = "search" }, or a list of them'),
]
Headers = Annotated[
    dict[
        Annotated[str, Meta(pattern=r"\A[A-Za-z0-9!#$%&'*+.^_`|~-]+\Z")],
        Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]*\Z")],
    ],
    Meta(description='a table of HTTP headers, such as { "X-Title" = "my app" }'),
]


class Cap(Struct, frozen=True, kw_only=True):
    usd: Annotated[float, Meta(ge=0, le=1e9, description="US dollars, as a plain number")]
    per: Literal["day", "week", "month"]


class Key(Struct, frozen=True, kw_only=True):
    key_env: Name
    max_spend: Cap | None = None
    over_budget: Literal["error", "local"] | None = None  # None: as the route says
    routes: Names | None = None
    admin: Flag = False


class Client(Struct, frozen=True, kw_only=True):
    format: Literal["openai_chat", "anthropic_messages", "openai_responses"]
    base_url: Urls
    api_key_env: Name | None = None
    forward_auth: Flag = False
    extra_headers: Headers = {}
    max_retries: Count = 2
    timeout_ms: Duration = 600_000
    context_discovery: Literal["llama_cpp", "ollama"] | None = None
    failure_cooldown_ms: Wait | None = None
    fallback_on_rate_limit: Flag = True
    private: Flag = False

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.base_url,) if isinstance(self.base_url, str) else self.base_url


class Target(Struct, frozen=True, kw_only=True):
    id: Name
    llm_client: Name
    extra_body: Body = {}
    omit_body_fields: Names = ()
    system_prompt: Words | None = None
    reasoning_effort: Name | None = None
    context_window: Size | None = None
    detect_truncation: Flag = True
    max_concurrent: Size | None = None
    max_queue_seconds: Wait | None = None
    price: Price | None = None
    labels: Labels = {}
    fallbacks: Names = ()
    profile: ProfileName | None = None


class Route(Struct, frozen=True, kw_only=True):
    id: Name
    type: Literal["vgr", "passthrough"]
    aliases: Names = ()
    context_window: Size | None = None
    tool_calling: Flag | None = None
    reasoning: Flag | None = None
    vision: Flag | None = None


class PassthroughRoute(Route, frozen=True, kw_only=True):
    target: Name
    max_spend: Cap | None = None

    @property
    def capable(self) -> str:
        return self.target


class GatedRoute(Route, frozen=True, kw_only=True):
    local_target: Name
    cloud_target: Name
    judge_target: Name | None = None
    cloud_judge_target: Name | None = None
    witness_target: Name | None = None
    mode: Literal["off", "shadow", "active"] = "off"
    max_loss: Loss | None = None
    loss_confidence: Confidence = LOSS_CONFIDENCE
    max_spend: Cap | None = None
    over_budget: Literal["error", "local"] = "error"
    dearer_than_picked: Literal["allow", "local", "error"] = "allow"
    keep_secrets_local: Flag = False
    keep_local: Patterns = ()
    allow_tier_choice: Flag = True
    escalate_on_regenerate: Flag = False
    evidence: Evidence | None = None
    stream_early: Flag = False
    hedge_after_seconds: Duration | None = None
    local_supports_images: Flag = False
    deadline_seconds: Duration = 30
    bounded_efficient: Flag = True
    task_typing: Flag = True
    thresholds: Thresholds = Thresholds()
    calibration: Name | None = None
    min_readout_mass: Share = 0
    confirmed_recovery_min_clean_tail: Count | None = None
    breaker_threshold: Size = BREAKER_THRESHOLD
    breaker_cooldown_seconds: Duration = BREAKER_COOLDOWN_SECONDS
    trajectory_judge: Flag = True
    guard_steps: Flag = False
    guarded_tools: Names = ()
    unguarded_tools: Names = ()
    review_final: Review = False
    max_revisions: Revisions = 1
    final_calls: Names = FINAL_CALLS
    injected_prefixes: Prefixes = ()
    latch_escalation: Flag = False
    agentic_handoff: Flag = False
    compact_handoff: Flag = False
    digest_if_cheaper: Flag = False
    local_turn_budget_seconds: Duration | None = None
    checker: CheckerSettings | None = None
    veto_failed_checks: Flag = False
    custom_checks: Functions = ()

    @property
    def deadline(self) -> float | None:
        return self.deadline_seconds if self.bounded_efficient else None

    @property
    def turn_budget(self) -> float | None:
        return self.local_turn_budget_seconds if self.bounded_efficient else None

    @property
    def capable(self) -> str:
        return self.cloud_target

    @property
    def judge(self) -> str:
        return self.judge_target or self.local_target

    @property
    def witness(self) -> str:
        return self.witness_target or self.local_target

    @property
    def listed_evidence(self) -> tuple[str, ...]:
        usual = _CHEAP_EVIDENCE if self.max_loss else ("readout",)
        return self.evidence or ((*usual, "agreement") if self.witness_target else usual)

    @property
    def policy(self) -> Policy:
        return Policy(
            thresholds=self.thresholds if self.max_loss is None else _ANY_SCORE,
            confirmed_recovery_min_clean_tail=self.confirmed_recovery_min_clean_tail,
        )


class CalibratedRoute(GatedRoute, frozen=True, kw_only=True):
    """A route whose `calibration` file has been read."""

    calibrated: dict[Branch, float | None]

    @property
    def policy(self) -> Policy:
        return structs.replace(super().policy, calibrated=self.calibrated)


Origins = Annotated[
    tuple[str, ...], Meta(description='a list of origins, such as ["http://localhost:5173"]')
]
File = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z", description="a file's name in quotes")]


class Server(Struct, frozen=True, kw_only=True):
    api_keys_env: Name | None = None
    admin_keys_env: Name | None = None
    allowed_hosts: Names = ()
    allowed_origins: Origins = ()
    tls_cert: File | None = None
    tls_key: File | None = None
    max_body_bytes: Size = 32 * 2**20
    max_reply_bytes: Size = MAX_REPLY_BYTES
    max_concurrent: Size = 2000
    keepalive_seconds: Duration = 50
    drain_seconds: Duration = 60


_SQLITE = "sqlite:///"
StateUrl = Annotated[
    str,
    Meta(
        pattern=rf"\A({_SQLITE}[^\x00-\x1f]+|rediss?://[^\x00-\x20]+)\Z",
        description=f'a file, such as "{_SQLITE}/var/lib/vouchgate/state.db", '
        'or a server, such as "redis://127.0.0.1:6379/0"',
    ),
]


class State(Struct, frozen=True, kw_only=True):
    url: StateUrl | None = None
    idle_seconds: Duration = 86_400

    @property
    def redis_url(self) -> str | None:
        return self.url if self.url and not self.url.startswith(_SQLITE) else None

    def path_in(self, data_dir: Path | None) -> Path | None:
        if self.url:
            return (data_dir or Path()) / self.url.removeprefix(_SQLITE)
        return data_dir / "state.db" if data_dir else None


class Ledger(Struct, frozen=True, kw_only=True):
    record_text: Flag = False
    retention_days: Duration = 30


@dataclass(frozen=True)
class Config:
    """A checked config file. Each mapping is keyed by the names of its tables."""

    clients: Mapping[str, Client] = field(repr=False)  # headers may hold secrets
    targets: Mapping[str, Target]
    routes: Mapping[str, PassthroughRoute | GatedRoute]
    server: Server
    state: State
    api_keys: Mapping[str, str] = field(repr=False)
    warnings: tuple[str, ...]
    file: Path = Path()  # other files that it names are found from its folder
    ledger: Ledger = field(default_factory=Ledger)
    caller_keys: tuple[str, ...] = field(default=(), repr=False)
    admin_keys: tuple[str, ...] = field(default=(), repr=False)
    keys: Mapping[str, Key] = field(default_factory=dict)
    key_names: Mapping[str, str] = field(default_factory=dict, repr=False)  # by the key itself

    @property
    def gated_routes(self) -> dict[str, GatedRoute]:
        return {name: one for name, one in self.routes.items() if isinstance(one, GatedRoute)}

    @property
    def notices(self) -> list[str]:
        """What start-up and `doctor` say: the warnings, and which routes have no bound."""
        unbounded = ", ".join(
            key_path("routes", name)
            for name, route in self.gated_routes.items()
            if route.mode != "off" and not (route.max_loss or route.calibration)
        )
        advice = (
            f"{unbounded}: fixed thresholds bound nothing, so a weak judge passes wrong answers."
            " Add `max_loss = 0.05` to have answers audited, and lose at most 5% of them."
        )
        return [*self.warnings, advice] if unbounded else [*self.warnings]

    def key_name(self, key: str | None) -> str | None:
        return self.key_names.get(key) if key else None

    def may_use(self, key_name: str | None, route: Route) -> bool:
        routes = self.keys[key_name].routes if key_name else None
        return routes is None or route.id in routes

    def with_fallbacks(self, target: str) -> list[str]:
        """The target, then its fallbacks, then theirs, each once."""
        names = [target]
        for name in names:
            names += [one for one in self.targets[name].fallbacks if one not in names]
        return names
