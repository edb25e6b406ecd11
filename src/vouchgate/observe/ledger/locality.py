"""Whether a passthrough's model is local. Its tier is `capable` either way."""

from urllib.parse import urlsplit

from vouchgate.config import GatedRoute
from vouchgate.trace.trace import Trace

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def is_local_passthrough(trace: Trace) -> bool:
    if isinstance(trace.route, GatedRoute) or not (call := trace.last_call("serve")):
        return False
    config, name = trace.config, call.target
    routes = config.gated_routes.values()
    if any(name == route.local_target for route in routes):
        return True
    server = config.clients[config.targets[name].llm_client]
    # On this machine, a server that wants a credential is likely a proxy for a provider.
    if server.api_key_env or server.forward_auth or any(name == one.capable for one in routes):
        return False
    return server.private or all(urlsplit(url).hostname in _THIS_MACHINE for url in server.urls)
