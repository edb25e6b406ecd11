"""Which route a client gets, and who pays when that route escalates."""

from dataclasses import dataclass

from vouchgate.config import ANY_MODEL
from vouchgate.errors import RequestError, SetupError
from vouchgate.gate.routes import Routes
from vouchgate.server.route_summaries import RouteSummary


@dataclass(frozen=True)
class Habits:
    """The models and formats that a client uses by default."""

    title: str
    models: tuple[str, ...] = ()  # one name for each family that it asks for, the usual one first
    formats: tuple[str, ...] = ()  # its vendor's, where its own credential is good
    vendor: str | None = None  # how its vendor's model names begin


@dataclass(frozen=True)
class RouteChoice:
    route: RouteSummary
    aliased: dict[str, RouteSummary]  # those of the client's own models that an alias serves
    keeps_model: bool  # the client asks for its usual model, and not for the route
    is_confined: bool = False  # every model name goes to `route`
    takes_own_names: bool = False  # a model that the user picked means something to the route

    def keeps(self, picked: str) -> bool:
        """Whether to leave a model that the user picked. The route's own might be dearer."""
        name = picked.removesuffix(":capable").removesuffix(":local")
        if name == self.route.id:
            return True
        return self.takes_own_names and (self.is_confined or bool(_find(self.reachable, name)))

    def compares_with(self, picked: str) -> bool:
        """Whether an alias takes the pick to a route that keeps to its price."""
        name = picked.removesuffix(":capable").removesuffix(":local")
        return self.route.keeps_to_pick and bool(_find([self.route], name))

    @property
    def reachable(self) -> list[RouteSummary]:
        return list(dict.fromkeys([self.route, *self.aliased.values()]))


def choose(routes: list[RouteSummary], requested_id: str | None, client: Habits) -> RouteChoice:
    if not routes:
        raise SetupError("The gateway's key may use no route. Put another in VOUCHGATE_KEY.")
    found = {name: candidate for name in client.models if (candidate := _find(routes, name))}
    usual = found.get(client.models[0]) if client.models else None
    route = _best(routes, usual, client) if requested_id is None else _named(routes, requested_id)
    if not _can_pay(client, route):
        raise SetupError(
            f'The route "{route.id}" passes each caller\'s credential to {route.capable.host} '
            f"(`forward_auth`), and {client.title} has none for that server. "
            "Give the server an `api_key_env`, or name another route with --route."
        )
    aliased = {
        name: candidate
        for name, candidate in found.items()
        if (candidate is route or requested_id is None)
        and _can_pay(client, candidate)
        and (forwards(route) or not forwards(candidate))
    }
    is_confined, is_open = requested_id is not None, route.capable.model == ANY_MODEL
    upstream = route.id if is_open else route.capable.model
    is_vendors = bool(client.vendor and upstream.startswith(client.vendor))
    is_vendors |= is_open and route in found.values()
    keeps_model = is_open and (route is usual or (is_confined and is_vendors))
    takes_own_names = is_vendors or (route.keeps_to_pick and not is_open)
    return RouteChoice(route, aliased, keeps_model, is_confined, takes_own_names)


def forwards(route: RouteSummary) -> bool:
    return route.capable.credential == "caller"


def who_pays(choice: RouteChoice, client: Habits) -> list[str]:
    lines = []
    for route in choice.reachable:
        capable = route.capable
        model = capable.model
        if model == ANY_MODEL:
            client_names_model = choice.keeps_model or route is not choice.route
            model = f"the model that {client.title} asks for" if client_names_model else route.id
        payment = {
            "caller": f"paid by {client.title}'s own login or key",
            "variable": f"paid by the gateway's key in {capable.variable}",
            "headers": "with no credential but any in `extra_headers`",
            "none": "with no credential",
        }[capable.credential]
        what = "Escalations" if route.mode == "active" else "All requests"
        lines.append(
            f'{what} on the route "{route.id}" go to {model} at {capable.host}, {payment}.'
        )
    return lines


def _best(routes: list[RouteSummary], usual: RouteSummary | None, client: Habits) -> RouteSummary:
    def drawbacks(route: RouteSummary) -> tuple[bool, ...]:
        is_other = route is not usual
        # Under `id = "*"`, a route's own name would go upstream.
        is_nameless = is_other and route.capable.model == ANY_MODEL
        return not _can_pay(client, route), is_other, route.type != "vgr", is_nameless

    return min(routes, key=drawbacks)


def _can_pay(client: Habits, route: RouteSummary) -> bool:
    """Whether the client may use the route. One vendor's login must not go to another."""
    return not forwards(route) or route.capable.format in client.formats


def _named(routes: list[RouteSummary], requested_id: str) -> RouteSummary:
    for route in routes:
        if route.id == requested_id:
            return route
    known = ", ".join(route.id for route in routes)
    problem = f'there is no route "{requested_id}" that this run may use'
    raise SetupError(f"--route: {problem}. The routes are: {known}.")


def _find(routes: list[RouteSummary], name: str) -> RouteSummary | None:
    try:
        return Routes(routes).find(name)
    except RequestError:
        return None
