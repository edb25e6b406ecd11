"""The servers of a config's targets, each with the parts that it plays."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from vouchgate.backends.model import Model
from vouchgate.backends.pool import Pools
from vouchgate.config import Config, GatedRoute
from vouchgate.config.variables import shown_url


@dataclass(frozen=True)
class Subject:
    model: Model
    local_for: list[GatedRoute]
    judge_for: list[GatedRoute]
    capable: bool

    @property
    def paid(self) -> bool:
        """Whether calls may cost money: the target is capable, or gets a key over HTTPS."""
        endpoint = self.model.endpoint
        hosted = urlsplit(endpoint.base_url).scheme == "https" and bool(endpoint.client.api_key_env)
        return self.capable or hosted

    @property
    def title(self) -> str:
        roles = {"local": self.local_for, "judge": self.judge_for, "capable": self.capable}
        played = ", ".join(role for role, plays in roles.items() if plays) or "in no gated route"
        address = shown_url(self.model.endpoint.client, self.model.endpoint.base_url)
        return f"targets.{self.model.name} ({played}): {self.model.target.id} at {address}"


def subjects(config: Config, pools: Pools) -> list[Subject]:
    """A fallback plays the parts of the target that it stands in for."""
    routes = config.gated_routes.values()

    def plays(name: str, *targets: str | None) -> bool:
        return any(name in config.with_fallbacks(target) for target in targets if target)

    return [
        Subject(
            Model(server),
            local_for=[route for route in routes if plays(name, route.local_target)],
            judge_for=[route for route in routes if plays(name, route.judge)],
            capable=any(plays(name, one.cloud_target, one.cloud_judge_target) for one in routes),
        )
        for name, pool in pools.by_name.items()
        for server in pool.servers
    ]
