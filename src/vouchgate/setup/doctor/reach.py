"""Does a target answer at all? If not: is it the address, the key or the model's name?"""

import difflib
import re

from vouchgate.backends.catalog import list_models
from vouchgate.backends.discovery import is_listed
from vouchgate.backends.http import Endpoint
from vouchgate.backends.model import Model
from vouchgate.conversation.reply import Stop
from vouchgate.errors import BackendError, Fault
from vouchgate.setup.doctor import probes
from vouchgate.setup.doctor.findings import Finding, failed_call, note, ok, problem
from vouchgate.wire import FORMATS

_MOST_NAMES = 12
_ADDRESSING = (Fault.NOT_FOUND, Fault.REFUSED, Fault.MALFORMED)
# OpenAI's error for a model that spent a small limit on reasoning. The model did run.
_LIMIT_SPENT = re.compile("output limit was reached")
_FIXES = {
    Fault.TIMEOUT: "If the model is still loading, try again. Else look at the server's load.",
    Fault.UNAVAILABLE: "If the model is still loading, try again. Else read the server's log.",
    Fault.RATE_LIMITED: "Check the account's credit and rate limits.",
    Fault.REFUSED: "Check the target's `id`, `extra_body` and `reasoning_effort`.",
}


async def check_reach(model: Model) -> Finding:
    try:
        timed = await probes.attempt(model, probes.greeting())
    except BackendError as error:
        if _LIMIT_SPENT.search(str(error)):
            return ok("It answers.")
        return await _explain(model, error)
    if not timed.reply.parts and timed.reply.stop is not Stop.LENGTH:
        return problem(
            "Its reply is empty.", "Check the model's chat template, and the server's log."
        )
    return ok(f"It answers, in {timed.seconds:.1f} s.")


async def check_server(endpoint: Endpoint) -> Finding:
    """Check only the server, for a target whose model name or key comes from each client."""
    uncalled = "No model was called: its name or its key comes with each client's request."
    try:
        await list_models(endpoint)
    except BackendError as error:
        if error.fault is Fault.CONNECTION:
            return _unreachable(endpoint, error)
        if error.fault is Fault.DROPPED:
            fix = f"Check llm_clients.{endpoint.name}.base_url, and read the server's log."
            return problem("The server gives no reply.", fix, str(error))
        if error.fault is Fault.NO_CREDIT:
            return _no_credit(error)
        if error.fault is not Fault.AUTH:
            return note(f"The server does not list its models: {error.cause}. {uncalled}")
        # A 403 may be for a key that can call models, and only not list them.
        if error.status == 401 and not endpoint.client.forward_auth:
            return _bad_key(endpoint, error)
    return ok(f"The server answers. {uncalled}")


def _unreachable(endpoint: Endpoint, error: BackendError) -> Finding:
    fix = f"Start the server, or correct llm_clients.{endpoint.name}.base_url."
    return problem("The server is unreachable.", fix, str(error))


async def _explain(model: Model, error: BackendError) -> Finding:
    client = f"llm_clients.{model.endpoint.name}"
    if error.fault is Fault.CONNECTION:
        return _unreachable(model.endpoint, error)
    if error.fault is Fault.AUTH:
        return _bad_key(model.endpoint, error)
    if error.fault is Fault.NO_CREDIT:
        return _no_credit(error)
    if error.fault in _ADDRESSING and (finding := await _misaddressed(model, error)):
        return finding
    fix = _FIXES.get(error.fault, f"Check {client}.base_url, and read the server's log.")
    return failed_call("A short call", error, fix)


def _no_credit(error: BackendError) -> Finding:
    fix = "Add credit to the account, or raise the spending limit of the account or the key."
    return problem("The server knows the key, but it has no credit.", fix, str(error))


def _bad_key(endpoint: Endpoint, error: BackendError) -> Finding:
    # The wording of a 401 often repeats a part of the key.
    quote = "" if error.status == 401 else str(error)
    if variable := endpoint.client.api_key_env:
        fix = f"Set {variable} to a key that may use this model."
        return problem(f"The server refuses the key (HTTP {error.status}).", fix, quote)
    fix = f"Put it in a variable, and name that in llm_clients.{endpoint.name}.api_key_env."
    return problem(f"The server wants a key (HTTP {error.status}).", fix, quote)


async def _misaddressed(model: Model, error: BackendError) -> Finding | None:
    endpoint, model_id = model.endpoint, model.target.id
    names = await _names(endpoint)
    if names is None:
        if await _names(endpoint, "/v1") is None:
            return None
        fix = f"Add /v1 to the end of llm_clients.{endpoint.name}.base_url."
        return problem("The base_url lacks /v1.", fix)
    is_about_model = "model" in str(error).lower() or model_id in str(error)
    if is_listed(model_id, names):
        return _wrong_format(endpoint, error) if error.status in (404, 405) else None
    # Anthropic lists no aliases, and answers 400 for an account without credit.
    if error.fault is Fault.REFUSED and not is_about_model:
        return None
    nearest = difflib.get_close_matches(model_id, names, _MOST_NAMES, cutoff=0)
    more = f" and {len(names) - len(nearest)} more" if len(names) > len(nearest) else ""
    return problem(
        f'The server has no model "{model_id}".',
        f"Set targets.{model.name}.id to one that it has, or add the model (`ollama pull`).",
        f"It has: {', '.join(nearest) or 'no models'}{more}",
    )


def _wrong_format(endpoint: Endpoint, error: BackendError) -> Finding:
    others = " or ".join(f'"{name}"' for name in FORMATS if name != endpoint.client.format)
    return problem(
        f"The server has the model, but does not serve it at {endpoint.wire.PATH}.",
        f"Set llm_clients.{endpoint.name}.format to {others}, or update the server.",
        str(error),
    )


async def _names(endpoint: Endpoint, prefix: str = "") -> list[str] | None:
    try:
        return await list_models(endpoint, prefix)
    except BackendError:
        return None
