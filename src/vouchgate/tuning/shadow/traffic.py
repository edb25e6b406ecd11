"""Read a route's shadow traffic from the ledger, and check that it can be graded."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vouchgate.config import Config, GatedRoute
from vouchgate.config.calibration import Provenance
from vouchgate.config.pricing import priced_target
from vouchgate.errors import ConfigError, DataError
from vouchgate.gate.confinement import MUST_STAY_LOCAL
from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.rows import FILE_NAME, Row
from vouchgate.tuning.kept_local import KeptLocal
from vouchgate.tuning.shadow.sample import LeftOut, ShadowTurn, sample
from vouchgate.tuning.spend import require_prices


def require_grader(config: Config, name: str, max_spend: float | None) -> None:
    """Raise unless the target can be called without a caller, and has a price if capped."""
    client = config.targets[name].llm_client
    if config.clients[client].forward_auth:
        raise ConfigError(
            f"llm_clients.{client} uses each caller's own credential, and the ledger keeps none. "
            "To grade, give --config a copy of the file with `api_key_env` in place of "
            "`forward_auth`."
        )
    if max_spend is not None:
        require_prices({name: priced_target(config, name)}, [name])


def read_turns(
    data_dir: Path, config: Config, route: GatedRoute, limit: int, tell: Callable[[str], None]
) -> list[ShadowTurn]:
    """Sample the turns to grade, and `tell` what was left out. Raises `DataError` if none."""
    path = data_dir / FILE_NAME
    if not path.exists():
        raise DataError(f"There is no ledger at {path}. Give the gateway's own --data-dir.")
    running = Provenance.of(route, config.targets)
    stays_local = partial(_stays_local, KeptLocal(config, route, [route.cloud_target]))
    with reading(path, Filter(route=route.id, mode="shadow")) as reader:
        turns, left_out = sample(reader.rows(newest_first=True), running, limit, stays_local)
    if not turns and not left_out:
        raise DataError(
            f"{path}: has no shadow traffic for the route {route.id}. Serve it for a while with "
            '`mode = "shadow"`, and `record_text = true` under [ledger].'
        )
    if not turns:
        raise DataError(f"{path}: no shadow request can be used.{_listed(left_out)}")
    total = len(turns) + left_out.total()
    tell(f"Using {len(turns)} of {total} shadow requests, one per conversation.{_listed(left_out)}")
    return turns


def _stays_local(kept: KeptLocal, row: Row) -> bool:
    """By its whole request as it was judged then, or by its recorded text under today's rules."""
    was_kept = any(str(entry.value).startswith(MUST_STAY_LOCAL) for entry in row.trace or ())
    return (kept.applies and was_kept) or kept.holds((row.task, row.attempt, row.answer))


def _listed(left_out: Counter[LeftOut]) -> str:
    return "".join(f"\n  {count} {why}." for why, count in left_out.most_common())
