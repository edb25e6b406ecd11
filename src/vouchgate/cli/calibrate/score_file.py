"""Labels from a score file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

import typer

from vouchgate.cli.calibrate.wanted import Wanted
from vouchgate.config.calibration import Provenance
from vouchgate.tuning.fit import Label
from vouchgate.tuning.route_file import branch_labels
from vouchgate.tuning.rows import read_rows
from vouchgate.tuning.scores import COLUMNS, read_groups


def file_labels(file: Path, wanted: Wanted) -> tuple[dict[str, list[Label]], Provenance | None]:
    if wanted.out is None:
        groups = read_groups(file, wanted.by)
        _warn_of_lookalikes(groups)
        return groups, None
    wanted.protect(file)
    running = None
    if wanted.config_file or wanted.route:
        config, route = wanted.find_route()
        running = Provenance.of(route, config.targets)
    return branch_labels(read_rows(file, (*COLUMNS, "branch")), running)


def _warn_of_lookalikes(names: Iterable[str]) -> None:
    alike = defaultdict(list)
    for name in names:
        alike[normalize("NFKC", name).casefold().rstrip(".")].append(repr(name))
    for spellings in alike.values():
        if len(spellings) > 1:
            fix = "Spell them alike to join them."
            typer.echo(f"{' and '.join(spellings)} are separate groups. {fix}", err=True)
