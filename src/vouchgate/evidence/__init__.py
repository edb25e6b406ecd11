"""The sources of evidence. Each is one file with one `Source`, and one line here."""

from importlib import import_module

from vouchgate.evidence.source import Source

_FILES = (
    "valid_output",
    "last_check",
    "custom_check",
    "sandbox_run",
    "confidence",
    "grounding",
    "signs",
    "risk",
    "readout",
    "agreement",
    "deliberation",
    "cloud_support",
    "cloud_answer",
    "trajectory",
    "identifiers",
    "same_action",
    "review",
)

SOURCES: dict[str, type[Source]] = {
    source.name: source
    for file in _FILES
    for source in vars(import_module(f"{__name__}.{file}")).values()
    if isinstance(source, type) and issubclass(source, Source) and "name" in vars(source)
}
