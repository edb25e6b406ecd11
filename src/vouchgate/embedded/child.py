"""The child process: llama.cpp's HTTP server, alive for as long as stdin stays open.

It reads one line of JSON settings from stdin, and writes its address to stdout once it is ready.
It is run as a script, and imports nothing from vouchgate.
"""

import json
import os
import sys
import threading
from typing import Any

_LOG_WARNINGS = 2
_PROMPT_CACHE_MIB = 1024  # The default, 8 GiB for each server, is too much for a laptop.


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    # llama.cpp prints to stdout as well, so the address gets a descriptor of its own.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as to_parent:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        server = _start(settings)
        print(server.listening_address, file=to_parent)
    watcher.join()


def _exit_with_parent() -> None:
    """Exit when stdin closes, which the system ensures however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _start(settings: dict[str, Any]) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.model_alias = {settings["name"]}
    params.chat_template = settings["chat_template"] or ""
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["context_window"] * settings["slots"]
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.verbosity = _LOG_WARNINGS
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["api_key"]]
    params.cors_origins = ""
    params.cors_origins_explicit = True
    params.cors_credentials = False
    params.ui = False
    params.endpoint_slots = False
    params.endpoint_metrics = True
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        sys.exit(1)  # llama.cpp has logged the cause, and a traceback would only bury it.


if __name__ == "__main__":
    main()
