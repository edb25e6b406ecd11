"""A private copy of a real client, with an empty environment and a project to work in."""

import asyncio
import json
import os
import platform
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.gateway import KEY
from tests.support.script import Say

MODULES = Path(__file__).with_name("node_modules")
ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
BROKEN = "def add(a, b):\n    return a - b\n"
PATCH = "*** Begin Patch\n*** Update File: calc.py\n@@\n-    return a - b\n+    return a + b\n"
PATCH += "*** End Patch\n"
_PATIENCE_SECONDS = 120


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def screen(self):
        return self.stdout + self.stderr


def step(name, **arguments):
    return Say(calls=[(name, arguments)])


def in_order(*says):
    """Requests without tools, such as those for a title, are no part of the script."""
    queue = list(says)
    return lambda call: queue.pop(0) if call.tool_names() else "A title"


def with_tools(calls):
    return [call for call in calls if call.tool_names()]


def history(call):
    """As a provider's cache compares it: without the markers, which move."""

    def unmarked(item):
        return {key: value for key, value in item.items() if key != "cache_control"}

    body = json.loads(call.raw, object_hook=unmarked)
    return body.get("messages") or body["input"]


class RealClient:
    name = ""
    program = ""  # a glob in MODULES

    def __init__(self, folder):
        self.home, self.project = folder / "home", folder / "project"
        self.config = folder / "vouchgate.toml"
        self.file = self.project / "calc.py"
        for name in ("home", "project", "bin", "tmp"):
            (folder / name).mkdir()
        (program,) = MODULES.glob(self.program)
        (folder / "bin" / self.name).symlink_to(program)
        self.environ = {
            "HOME": str(self.home),
            "PATH": f"{folder / 'bin'}:/usr/bin:/bin",
            "TMPDIR": str(folder / "tmp"),
            "VOUCHGATE_DATA_DIR": str(folder / "data"),
            "CLOUD_KEY": KEY,
            "PYTHONPATH": str(Path(__file__).parents[2] / "src"),
        }
        self.file.write_text(BROKEN)
        (self.project / "AGENTS.md").write_text("Keep functions short.\n")
        subprocess.run(["git", "init", "--quiet"], cwd=self.project, env=self.environ, check=True)
        self.set_up()

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    async def turn(self, task, *, port=0, resume=False):
        """One user turn through `vouchgate run`, which must succeed."""
        outcome = await self.through_gateway(*self.arguments(task, resume), port=port)
        assert outcome.status == 0, outcome.screen
        return outcome

    def command(self, *arguments, port=0, route=None):
        options = ["--config", str(self.config), "--port", str(port)]
        options += ["--route", route] if route else []
        return (sys.executable, "-m", "vouchgate", "run", self.name, *options, "--", *arguments)

    async def through_gateway(self, *arguments, **options):
        return await self.execute(*self.command(*arguments, **options))

    async def execute(self, *command):
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=self.project,
            env=self.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(), _PATIENCE_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return Outcome(process.returncode, stdout.decode(), stderr.decode())


class Claude(RealClient):
    name = "claude"
    program = f"@anthropic-ai/claude-code-linux-{ARCH}/claude"

    def set_up(self):
        self.environ |= {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def arguments(self, task, resume):
        return ["-p", task, "--allowedTools", "Bash,Read,Edit", *["--continue"] * resume]

    def shell(self, command):
        return step("Bash", command=command)

    def read(self):
        return step("Read", file_path=str(self.file))

    def edit(self):
        return step("Edit", file_path=str(self.file), old_string="a - b", new_string="a + b")

    def delegate(self, brief):
        return step("Agent", description="Look", prompt=brief, subagent_type="general-purpose")


class Codex(RealClient):
    name = "codex"
    program = f"@openai/codex-linux-{ARCH}/vendor/*/bin/codex"
    settings = (
        'check_for_update_on_startup = false\nsandbox_mode = "workspace-write"\n'
        "analytics.enabled = false\n"
    )

    def set_up(self):
        self.write(".codex/config.toml", self.settings)

    def arguments(self, task, resume):
        own_setting = ["-c", "hide_agent_reasoning=true"]  # it must not displace the gateway's
        return ["exec", *own_setting, *["resume", "--last"] * resume, task]

    def shell(self, command):
        return step("exec_command", cmd=command)

    def read(self):
        return self.shell("cat calc.py")

    def edit(self):
        return self.shell(f"apply_patch <<'EOF'\n{PATCH}EOF")

    def delegate(self, brief):
        return step("spawn_agent", message=brief)


class CodexWithOwnModel(Codex):
    """Its tools are then reached through a script, which is a custom tool in a namespace."""

    def shell(self, command):
        return step(
            "exec", input=f"text(await tools.exec_command({json.dumps({'cmd': command})}));"
        )

    def edit(self):
        return step("exec", input=f"text(await tools.apply_patch({json.dumps(PATCH)}));")


class OpenCode(RealClient):
    name = "opencode"
    program = f"opencode-linux-{ARCH}/bin/opencode"

    def set_up(self):
        features = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.environ |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in features}

    def arguments(self, task, resume):
        return ["run", task, *["--continue"] * resume]

    def shell(self, command):
        return step("bash", command=command, description="Run it")

    def read(self):
        return step("read", filePath=str(self.file))

    def edit(self):
        return step("edit", filePath=str(self.file), oldString="a - b", newString="a + b")

    def delegate(self, brief):
        return step("task", description="Look", prompt=brief, subagent_type="general")
