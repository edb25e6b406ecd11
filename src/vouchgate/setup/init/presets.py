"""The servers that `init` knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VendorAgent:
    """A vendor's coding agent: the format that it speaks, and the models that it asks for."""

    title: str
    format: str
    models: tuple[str, ...]


_CLAUDE_CODE = VendorAgent("Claude Code", "anthropic_messages", ("claude-*",))
_CODEX = VendorAgent("Codex", "openai_responses", ("gpt-*", "codex-*", "o[1-9]*"))
AGENTS = (_CLAUDE_CODE, _CODEX)


@dataclass(frozen=True, kw_only=True)
class Preset:
    base_url: str
    needs_url: bool = False  # `base_url` only shows its shape
    format: str = "openai_chat"
    capable_format: str | None = None  # only Chat gives a judge's scores
    key_env: str | None = None
    context_discovery: str | None = None
    agent: VendorAgent | None = None

    @property
    def hosted(self) -> bool:
        return self.key_env is not None


PRESETS = {
    "ollama": Preset(base_url="http://127.0.0.1:11434/v1", context_discovery="ollama"),
    "llama.cpp": Preset(base_url="http://127.0.0.1:8080/v1", context_discovery="llama_cpp"),
    "vllm": Preset(base_url="http://127.0.0.1:8000/v1"),
    "lm-studio": Preset(base_url="http://127.0.0.1:1234/v1"),
    "openai": Preset(
        base_url="https://api.openai.com/v1",
        capable_format="openai_responses",  # the newest models refuse tools on Chat
        key_env="OPENAI_API_KEY",
        agent=_CODEX,
    ),
    "anthropic": Preset(
        base_url="https://api.anthropic.com/v1",
        format="anthropic_messages",
        key_env="ANTHROPIC_API_KEY",
        agent=_CLAUDE_CODE,
    ),
    "openrouter": Preset(base_url="https://openrouter.ai/api/v1", key_env="OPENROUTER_API_KEY"),
    "gemini": Preset(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai", key_env="GEMINI_API_KEY"
    ),
    "deepseek": Preset(base_url="https://api.deepseek.com/v1", key_env="DEEPSEEK_API_KEY"),
    "groq": Preset(base_url="https://api.groq.com/openai/v1", key_env="GROQ_API_KEY"),
    "mistral": Preset(base_url="https://api.mistral.ai/v1", key_env="MISTRAL_API_KEY"),
    "azure": Preset(
        base_url="https://RESOURCE.openai.azure.com/openai/v1",
        needs_url=True,
        key_env="AZURE_OPENAI_API_KEY",
    ),
}
PRESET_NAMES = ", ".join(PRESETS)
