"""Load a config file, and check that its tables fit together."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from yarl import URL

from vouchgate.config.calibration import with_calibrations
from vouchgate.config.check_settings import check_checker
from vouchgate.config.keys import read_key, read_keys
from vouchgate.config.named_keys import with_named_keys
from vouchgate.config.origins import check_origins
from vouchgate.config.settings import (
    Client,
    Config,
    GatedRoute,
    Key,
    Ledger,
    PassthroughRoute,
    Server,
    State,
    StateUrl,
    Target,
)
from vouchgate.config.spending import check_caps
from vouchgate.config.tables import (
    BadKeyError,
    as_table,
    key_path,
    read_table,
    read_value,
    reject_unknown,
    suggest,
)
from vouchgate.config.variables import Variables
from vouchgate.errors import ConfigError
from vouchgate.policy.table import Thresholds

_SECTIONS = (
    "schema_version",
    "llm_clients",
    "targets",
    "routes",
    "keys",
    "server",
    "state",
    "ledger",
)
_ROUTE_ALIASES = {
    "efficient_target": "local_target",
    "capable_target": "cloud_target",
    "capable_judge_target": "cloud_judge_target",
    "efficient_turn_budget_seconds": "local_turn_budget_seconds",
}
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_GATEWAY_FIELDS = ("model", "messages", "input", "stream")


def load_config(
    path: str | os.PathLike[str], *, calibrate: bool = True, environ: Mapping[str, str] = os.environ
) -> Config:
    """Read and check a config file. Raises `ConfigError`.

    `calibrate=False` leaves the routes' calibration files unread, for work that replaces them.
    """
    try:
        text = Path(path).read_text("utf-8-sig")
    except OSError as error:
        fix = "Name a config file, or write one with `vouchgate init`."
        raise ConfigError(f"{path}: {error.strerror}. {fix}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: is not UTF-8. Save it with the UTF-8 encoding.") from None
    return parse_config(text, str(path), environ, calibrate=calibrate)


def parse_config(
    text: str, filename: str, environ: Mapping[str, str], *, calibrate: bool = True
) -> Config:
    try:
        config = replace(_config(tomllib.loads(text), environ), file=Path(filename))
        return with_calibrations(config, Path(filename).parent) if calibrate else config
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{filename}: is not valid TOML: {error}. {_syntax_fix(text, error)}"
        ) from None
    except BadKeyError as error:
        raise ConfigError(f"{filename}: {error}") from None


def _syntax_fix(text: str, error: tomllib.TOMLDecodeError) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    key = re.match(r"\s*([\w.-]+)\s*=", line)
    place = f"the line of `{key[1]}`" if key else "that line"
    if re.search("[“”\u2018\u2019]", line):
        return f'Replace the curly quotes in {place} with plain ones (").'
    if re.search("[\u00a0\u200b\ufeff\x00]", line):
        return f"Retype {place}: it has an invisible character, such as a no-break space."
    return f'Correct {place}: write key = value once for each key, with text in "quotes".'


def _config(document: dict[str, Any], environ: Mapping[str, str]) -> Config:
    reject_unknown(document, _SECTIONS, "")
    if "schema_version" not in document:
        raise BadKeyError("schema_version", "is missing. Begin the file with `schema_version = 1`.")
    read_value(Literal[1], document["schema_version"], "schema_version")
    warnings: list[str] = []
    variables = Variables(environ, warnings)
    clients = {
        name: _client(table, where, variables)
        for name, where, table in _tables(document, "llm_clients")
    }
    targets = {
        name: _target(table, where, clients) for name, where, table in _tables(document, "targets")
    }
    for name in targets:
        _check_fallbacks(name, targets)
    routes: dict[str, PassthroughRoute | GatedRoute] = {}
    for name, where, table in _tables(document, "routes"):
        route = _route(table, where, targets)
        if any(route.id == other.id for other in routes.values()):
            raise BadKeyError(f"{where}.id", f'another route is "{route.id}" too. Rename one.')
        if isinstance(route, GatedRoute):
            _check_tiers(route, where, targets, clients)
            warnings += _route_warnings(route, where, clients[targets[route.judge].llm_client])
        routes[name] = route
    if not routes:
        raise BadKeyError("routes", "there is no route. Add a [routes.NAME] table.")
    server = read_table(Server, document.get("server", {}), "server")
    state = _state(document.get("state", {}), variables)
    api_keys = {
        name: read_key(client.api_key_env, f"{key_path('llm_clients', name)}.api_key_env", environ)
        for name, client in clients.items()
        if client.api_key_env
    }
    config = Config(
        clients=clients,
        targets=targets,
        routes=routes,
        server=server,
        state=state,
        ledger=read_table(Ledger, document.get("ledger", {}), "ledger"),
        api_keys=api_keys,
        warnings=(),
        caller_keys=read_keys(server.api_keys_env, "server.api_keys_env", environ),
        admin_keys=read_keys(server.admin_keys_env, "server.admin_keys_env", environ),
    )
    keys = {name: read_table(Key, table, where) for name, where, table in _tables(document, "keys")}
    check_caps(config := with_named_keys(config, keys, environ))
    return replace(
        config, warnings=(*warnings, *_fallback_warnings(config), *check_origins(config))
    )


def _state(given: object, variables: Variables) -> State:
    table = as_table(given, "state")
    if isinstance(written := table.get("url"), str) and "${" in written:
        table = table | {"url": variables.expand(written, "state.url")}
        read_value(StateUrl, table["url"], "state.url", is_private=True)
    state = read_table(State, table, "state")
    if (url := state.redis_url) and not _is_redis_address(url):
        shape = "redis://[[USER]:PASSWORD@]HOST[:PORT][/NUMBER]"
        options = f"Only rediss:// takes options: {', '.join(_TLS_OPTIONS)}."
        raise BadKeyError("state.url", f"must be {shape}, percent-encoded. {options}")
    return state


def _is_redis_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    known = _TLS_OPTIONS if url.scheme == "rediss" else ()
    has_odd_option = any(name not in known for name in parse_qs(url.query))
    return has_host and not has_odd_option and bool(re.fullmatch(r"(/[0-9]*)?", url.path))


def _tables(document: dict[str, Any], section: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    tables = document.get(section, {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise BadKeyError(section, f"must hold named tables. Begin each with [{section}.NAME].")
    for name, table in tables.items():
        where = key_path(section, name)
        yield name, where, dict(as_table(table, where))


def _client(table: dict[str, Any], where: str, variables: Variables) -> Client:
    client = variables.in_client(read_table(Client, table, where), where)
    if not client.urls or not all(map(is_web_address, client.urls)):
        raise BadKeyError(
            f"{where}.base_url",
            'must be an http or https URL, such as "http://127.0.0.1:11434/v1", with no password.'
            ' For several servers, write a list: ["URL", "URL"].',
        )
    if len({url.rstrip("/") for url in client.urls}) < len(client.urls):
        raise BadKeyError(f"{where}.base_url", "lists one server twice. Keep one.")
    if client.forward_auth and client.api_key_env:
        problem = "sends the caller's key, and `api_key_env` sends yours. Keep one."
        raise BadKeyError(f"{where}.forward_auth", problem)
    return client


def is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        (url.hostname or "").encode("idna")
        URL(text).origin()  # as a call will read it
        has_host = bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https") and not re.search(r"\s", text)


def _target(table: dict[str, Any], where: str, clients: Mapping[str, Client]) -> Target:
    target = read_table(Target, table, where)
    if target.llm_client not in clients:
        problem = f"there is no [{key_path('llm_clients', target.llm_client)}]."
        raise BadKeyError(f"{where}.llm_client", f"{problem} {suggest(target.llm_client, clients)}")
    if target.max_queue_seconds is not None and not target.max_concurrent:
        problem = "needs a limit to queue for. Add `max_concurrent`, or remove it."
        raise BadKeyError(f"{where}.max_queue_seconds", problem)
    for key in ("extra_body", "omit_body_fields"):
        for name in _GATEWAY_FIELDS:
            if name in getattr(target, key):
                raise BadKeyError(f"{where}.{key}", f"the gateway sets `{name}`. Remove it.")
    return target


def _check_fallbacks(name: str, targets: Mapping[str, Target]) -> None:
    where, fallbacks = f"{key_path('targets', name)}.fallbacks", targets[name].fallbacks
    for other in fallbacks:
        if other not in targets:
            problem = f"there is no [{key_path('targets', other)}]. {suggest(other, targets)}"
            raise BadKeyError(where, problem)
        if other == name:
            raise BadKeyError(where, "names the target itself. For retries, set `max_retries`.")
        if fallbacks.count(other) > 1:
            raise BadKeyError(where, f'names "{other}" twice. Keep one.')


def _route(
    table: dict[str, Any], where: str, targets: Mapping[str, Target]
) -> PassthroughRoute | GatedRoute:
    if "type" in table:
        read_value(Literal["vgr", "passthrough"], table["type"], f"{where}.type")
    route: PassthroughRoute | GatedRoute
    if table.get("type") == "passthrough" or ("type" not in table and "target" in table):
        route = read_table(PassthroughRoute, table, where)
    else:
        # Switchyard's spellings.
        table.pop("active_approval", None)
        if table.get("mode") == "evaluate":
            table["mode"] = "active"
        route = read_table(GatedRoute, table, where, _ROUTE_ALIASES)
        if route.compact_handoff and not route.agentic_handoff:
            problem = "needs the note. Add `agentic_handoff = true`, or remove it."
            raise BadKeyError(f"{where}.compact_handoff", problem)
        if "loss_confidence" in table and route.max_loss is None:
            problem = "needs a bound. Add `max_loss = 0.05`, or remove it."
            raise BadKeyError(f"{where}.loss_confidence", problem)
        _check_patterns(route, where)
        if route.checker:
            check_checker(route.checker, f"{where}.checker")
    for key, name in table.items():
        if key.endswith("target") and name not in targets:
            problem = f"there is no [{key_path('targets', name)}]. {suggest(name, targets)}"
            raise BadKeyError(f"{where}.{key}", problem)
    return route


def _check_patterns(route: GatedRoute, where: str) -> None:
    for number, pattern in enumerate(route.keep_local, 1):
        # The pattern is not quoted, as it may be the very thing that must stay here.
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            problem = f"pattern {number} is no regular expression: {error}."
            raise BadKeyError(f"{where}.keep_local", problem) from None
        if "\b" in pattern:
            problem = f"pattern {number} has a backspace. For \\b, put it in 'single quotes'."
            raise BadKeyError(f"{where}.keep_local", problem)


def _check_tiers(
    route: GatedRoute, where: str, targets: Mapping[str, Target], clients: Mapping[str, Client]
) -> None:
    local, cloud = (
        {(target.id, url.rstrip("/")) for url in clients[target.llm_client].urls}
        for target in (targets[route.local_target], targets[route.cloud_target])
    )
    if local & cloud:
        raise BadKeyError(
            f"{where}.cloud_target", "is the same model as `local_target`. Name a different one."
        )


def _route_warnings(route: GatedRoute, where: str, judge: Client) -> Iterator[str]:
    if judge.format != "openai_chat":
        yield (
            f"{where}: the judge, targets.{route.judge}, speaks {judge.format}, and so gives no "
            'score. Reach it with format = "openai_chat", or name another `judge_target`.'
        )
    if route.max_loss and (route.calibration or route.thresholds != Thresholds()):
        key = "calibration" if route.calibration else "thresholds"
        yield f"{where}.{key} has no effect, because `max_loss` sets the cut-off."
    if route.witness_target and not (route.guard_steps or "agreement" in route.listed_evidence):
        yield f'{where}.witness_target has no effect. Add "agreement" to `evidence`.'
    if not route.max_loss and "readout" not in route.listed_evidence:
        yield f"{where}.evidence: without `max_loss`, the thresholds need the readout all the same."
    if (route.guarded_tools or route.unguarded_tools) and not route.guard_steps:
        yield f"{where}: `guarded_tools` and `unguarded_tools` need `guard_steps = true`."
    if route.stream_early and not route.max_loss:
        yield f"{where}.stream_early has no effect. Add `max_loss = 0.05`, whose audits earn it."
    if route.mode == "off":
        yield (
            f'{where}.mode is "off", so the capable model serves every request. '
            'Set mode = "active" to use the gate.'
        )


def _fallback_warnings(config: Config) -> Iterator[str]:
    for name, route in config.gated_routes.items():
        if route.local_target in config.with_fallbacks(route.cloud_target):
            yield (
                f"{key_path('routes', name)}: the capable model falls back to the local one, "
                "whose answers are then served unverified."
            )
        if route.cloud_target in config.with_fallbacks(route.local_target):
            yield (
                f"{key_path('routes', name)}: the local model falls back to the capable one, which "
                "then pays for attempts and verifiers. A failed attempt escalates without that."
            )
    for name in config.targets:
        clients = (
            config.clients[config.targets[n].llm_client] for n in config.with_fallbacks(name)
        )
        if len({urlsplit(one.urls[0]).hostname for one in clients if one.forward_auth}) > 1:
            yield (
                f"{key_path('targets', name)}.fallbacks: `forward_auth` sends each caller's key to "
                "more than one host. Give a fallback at another vendor its own `api_key_env`."
            )
