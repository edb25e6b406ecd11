"""Run an attempt's code against its task's checks, in the sandbox."""

import asyncio
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import msgspec

from vouchgate.config.check_settings import CheckerSettings
from vouchgate.errors import SetupError
from vouchgate.policy.attempt_code import code_in, file_name, python_in
from vouchgate.policy.evidence import Checked
from vouchgate.policy.task_checks import TaskChecks, find_checks
from vouchgate.sandbox import Job, Limits, Outcome, Stopped, find_sandbox
from vouchgate.sandbox.jobs import MIB
from vouchgate.sandbox.python import runner_job

_STOPPED = {
    Stopped.TIME: Checked.TIMED_OUT,
    Stopped.MEMORY: Checked.OUT_OF_MEMORY,
    Stopped.OUTPUT: Checked.TOO_MUCH_OUTPUT,
}
_PROBE_SECONDS = 30
_PYTHON = CheckerSettings(language="python")


class Checker:
    """Raises SetupError where the machine has no sandbox. `started` also tries it."""

    def __init__(self, settings: CheckerSettings = _PYTHON) -> None:
        self._settings = settings
        self._sandbox = find_sandbox()
        self._places = asyncio.Semaphore(settings.max_concurrent)
        self._readable = tuple(map(Path, settings.readable))
        self._limits = Limits(
            seconds=settings.timeout_seconds,
            memory_bytes=settings.memory_mb * MIB,
            processes=settings.max_processes,
        )

    @classmethod
    async def started(cls, settings: CheckerSettings = _PYTHON) -> Self:
        checker = cls(settings)
        await checker.probe()
        return checker

    async def check(self, task: str | Sequence[str], attempt: str) -> Checked | None:
        """`task` is its text, or a list of asserts. None: not every check could run."""
        text = task if isinstance(task, str) else "\n".join(task)
        if self._settings.command:
            return await self._run_command(text, attempt)
        checks = await asyncio.to_thread(find_checks, text)
        if checks is None:
            return None
        code = await asyncio.to_thread(python_in, attempt, checks.stubs)
        if not code:
            return Checked.NO_CODE
        return (await self._run_python(checks, code, self._limits))[0]

    async def probe(self) -> None:
        """Raise SetupError, with the fix, unless harmless code can pass."""
        for path in self._readable:
            if not await asyncio.to_thread(os.access, path, os.R_OK):
                raise SetupError(f"`readable` lists {path}, which is missing or cannot be read.")
        limits = msgspec.structs.replace(self._limits, seconds=_PROBE_SECONDS)
        if command := self._settings.command:
            script = 'command -v "$0" || { echo "$0 is not in the sandbox"; exit 127; }'
            job = Job(
                command=("sh", "-c", script, command[0]), readable=self._readable, limits=limits
            )
            outcome = await self._run(job)
            works = outcome.status == 0
        else:
            checks = find_checks("assert one() == 1")
            assert checks is not None
            result, outcome = await self._run_python(checks, ["def one(): return 1"], limits)
            works = result is Checked.PASSED
        if not works:
            raise SetupError(f"the sandbox cannot run the checks: {self._diagnosis(outcome)}")

    def _diagnosis(self, outcome: Outcome) -> str:
        if outcome.stopped:
            return f"a harmless run passed the limit on {outcome.stopped}. Raise that limit."
        said = outcome.output.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
        if outcome.status == 127 and self._settings.command:
            return f"{said}. Give its full path in `command`, and list its folder in `readable`."
        return f"{said or f'exit status {outcome.status}'}. {self._sandbox.remedy}"

    async def _run_python(
        self, checks: TaskChecks, code: list[str], limits: Limits
    ) -> tuple[Checked | None, Outcome]:
        token = secrets.token_hex(16)
        order = msgspec.to_builtins(checks) | {"code": code}
        job = runner_job(msgspec.json.encode(order | {"token": token}), limits)
        outcome = await self._run(
            msgspec.structs.replace(job, readable=job.readable + self._readable)
        )
        report = re.search(rf"\n{token} (\d+)\n".encode(), outcome.output)
        if outcome.status != 0 or report is None:
            return _failure(outcome), outcome
        return (Checked.PASSED if int(report[1]) else None), outcome

    async def _run_command(self, task: str, attempt: str) -> Checked | None:
        language, words = self._settings.language, self._settings.command
        if not (code := code_in(attempt, language)):
            return None
        name = file_name(language)
        if not any("{file}" in word for word in words):
            words = (*words, "{file}")
        job = Job(
            command=tuple(word.replace("{file}", name) for word in words),
            files={name: f"{code}\n".encode(), "task.txt": task.encode()},
            readable=self._readable,
            limits=self._limits,
        )
        outcome = await self._run(job)
        return Checked.PASSED if outcome.status == 0 else _failure(outcome)

    async def _run(self, job: Job) -> Outcome:
        async with self._places:
            return await self._sandbox.run(job)


async def has_checks(settings: CheckerSettings, task: str) -> bool:
    return bool(settings.command) or await asyncio.to_thread(find_checks, task) is not None


def _failure(outcome: Outcome) -> Checked:
    return _STOPPED[outcome.stopped] if outcome.stopped else Checked.FAILED
