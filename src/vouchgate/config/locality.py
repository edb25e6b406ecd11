"""Whether a passthrough's model is local. Its tier is `capable` either way."""

from urllib.parse import urlsplit

from vouchgate.config.settings import Config

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def is_local(config: Config, target: str) -> bool:
    routes = config.gated_routes.values()
    if any(target == route.local_target for route in routes):
        return True
    server = config.clients[config.targets[target].llm_client]
    # On this machine, a server that wants a credential is likely a proxy for a provider.
    if server.api_key_env or server.forward_auth or any(target == one.capable for one in routes):
        return False
    return server.private or all(urlsplit(url).hostname in _THIS_MACHINE for url in server.urls)
