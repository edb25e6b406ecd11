"""Which route a client gets, and who pays when that route escalates."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from vouchgate.config import ANY_MODEL, Client, Config, GatedRoute, PassthroughRoute, Target
from vouchgate.errors import RequestError, SetupError
from vouchgate.gate.routes import Routes


@dataclass(frozen=True)
class Choice:
    """With `keeps_model`, the client asks for its usual model, and an alias leads to the route."""

    config: Config
    route: GatedRoute | PassthroughRoute
    keeps_model: bool

    @property
    def capable(self) -> Target:
        return _capable(self.config, self.route)

    @property
    def server(self) -> Client:
        return self.config.clients[self.capable.llm_client]

    def serves(self, name: str) -> bool:
        return _route_for(self.config, name) is not None


def choose(config: Config, wanted: str | None, usual_model: str | None) -> Choice:
    usual = _route_for(config, usual_model) if usual_model else None
    routes = list(config.routes.values())
    if wanted is None:
        route = usual or next((r for r in routes if isinstance(r, GatedRoute)), routes[0])
    elif named := [route for route in routes if route.id == wanted]:
        route = named[0]
    else:
        known = ", ".join(route.id for route in routes)
        raise SetupError(f'--route: there is no route "{wanted}". The routes are: {known}.')
    return Choice(config, route, route is usual and _capable(config, route).id == ANY_MODEL)


def who_pays(choice: Choice, client_title: str) -> str:
    server = choice.server
    model = "the model that it asks for" if choice.keeps_model else choice.capable.id
    model = choice.route.id if model == ANY_MODEL else model
    if server.forward_auth:
        payment = f"paid by {client_title}'s own login or key"
    elif server.api_key_env:
        payment = f"paid by the gateway's key in {server.api_key_env}"
    elif server.extra_headers:
        payment = "with no credential but any in `extra_headers`"
    else:
        payment = "with no credential"
    is_gated = isinstance(choice.route, GatedRoute) and choice.route.mode == "active"
    what = "Escalations" if is_gated else "All requests"
    return f"{what} go to {model} at {urlsplit(server.base_url).netloc}, {payment}."


def _route_for(config: Config, name: str) -> GatedRoute | PassthroughRoute | None:
    try:
        return Routes(config.routes.values()).find(name)
    except RequestError:
        return None


def _capable(config: Config, route: GatedRoute | PassthroughRoute) -> Target:
    return config.targets[route.cloud_target if isinstance(route, GatedRoute) else route.target]
