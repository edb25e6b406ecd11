"""Print findings as they come, and count the problems."""

import typer

from vouchgate.cli.doctor.findings import Finding, Level
from vouchgate.cli.terminal import printable
from vouchgate.config import Config
from vouchgate.conversation.clipping import clip
from vouchgate.conversation.redaction import redact

_COLOURS = {Level.OK: "green", Level.NOTE: "yellow", Level.PROBLEM: "red"}
_LONGEST_QUOTE = 600
_SHORTEST_SECRET_HEADER = 8


class Report:
    def __init__(self, config: Config) -> None:
        self.problems = 0
        header_words = [
            word
            for client in config.clients.values()
            for word in " ".join(client.extra_headers.values()).split()
            if len(word) >= _SHORTEST_SECRET_HEADER
        ]
        self._secrets = sorted([*config.api_keys.values(), *header_words], key=len, reverse=True)

    def heading(self, text: str) -> None:
        typer.secho(printable(text), bold=True)

    def add(self, finding: Finding) -> None:
        self.problems += finding.level is Level.PROBLEM
        _line(finding.level, finding.text, _COLOURS[finding.level])
        if finding.quote:
            _line("", f"> {self._cleared(finding.quote)}")
        if finding.fix:
            _line("", f"Fix: {finding.fix}")

    def summary(self) -> None:
        counted = {0: "No problems", 1: "1 problem"}.get(self.problems, f"{self.problems} problems")
        typer.echo(f"\n{counted} found.")

    def _cleared(self, quote: str) -> str:
        for secret in self._secrets:
            quote = quote.replace(secret, "[redacted]")
        return clip(" ".join(redact(quote).split()), _LONGEST_QUOTE)


def _line(label: str, text: str, colour: str | None = None) -> None:
    typer.echo(f"  {typer.style(f'{label:8}', fg=colour)}{printable(text)}")
