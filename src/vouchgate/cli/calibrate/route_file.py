"""`--out`: from a score file to a route's calibration file."""

from pathlib import Path

from vouchgate.cli.serve import DEFAULT_CONFIG
from vouchgate.config import GatedRoute, load_config
from vouchgate.config.calibration import Calibration, Provenance
from vouchgate.errors import ConfigError, DataError
from vouchgate.tuning.fit import Fit
from vouchgate.tuning.route_file import fit_route, write
from vouchgate.tuning.rows import read_rows
from vouchgate.tuning.scores import COLUMNS


def make(
    file: Path,
    out: Path,
    max_harm: float,
    confidence: float,
    config_file: Path | None,
    route: str | None,
) -> tuple[Calibration, dict[str, Fit]]:
    if out.resolve() in (file.resolve(), (config_file or DEFAULT_CONFIG).resolve()):
        raise DataError(f"{out}: --out would overwrite it. Name a file such as calibration.json.")
    running = _running(config_file or DEFAULT_CONFIG, route) if config_file or route else None
    rows = read_rows(file, (*COLUMNS, "branch"))
    calibration, fits = fit_route(rows, max_harm, confidence, running)
    write(calibration, out)
    return calibration, fits


def _running(config_file: Path, name: str | None) -> Provenance:
    # The config may already name the file that is about to be written.
    config = load_config(config_file, calibrate=False)
    gated = {key: route for key, route in config.routes.items() if isinstance(route, GatedRoute)}
    named = [route for key, route in gated.items() if name in (None, key, route.id)]
    if not gated:
        raise ConfigError(f'{config_file}: has no route of type "vgr" to calibrate.')
    if len(named) != 1:
        choices = ", ".join(route.id for route in gated.values())
        raise ConfigError(f"{config_file}: give --route with one of: {choices}.")
    return Provenance.of(named[0], config.targets)
