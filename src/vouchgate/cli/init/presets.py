"""The servers that `init` knows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Preset:
    base_url: str
    format: str = "openai_chat"
    key_env: str | None = None
    context_discovery: str | None = None
    # For a server that cuts prompts silently, too small a guess is safer than none.
    assumed_window: int | None = None

    @property
    def hosted(self) -> bool:
        return self.key_env is not None


PRESETS = {
    "ollama": Preset(base_url="http://127.0.0.1:11434/v1", assumed_window=4096),
    "llama.cpp": Preset(base_url="http://127.0.0.1:8080/v1", context_discovery="llama_cpp"),
    "vllm": Preset(base_url="http://127.0.0.1:8000/v1"),
    "openai": Preset(base_url="https://api.openai.com/v1", key_env="OPENAI_API_KEY"),
    "openrouter": Preset(base_url="https://openrouter.ai/api/v1", key_env="OPENROUTER_API_KEY"),
}
PRESET_NAMES = ", ".join(PRESETS)
