"""The way in for a Python program."""

import asyncio
import logging
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from vouchgate.api.answer import Answer
from vouchgate.api.asking import OnText, Question
from vouchgate.api.gate_thread import GateThread
from vouchgate.api.stream import Stream
from vouchgate.config import Config, load_config
from vouchgate.config.from_dict import config_from_dict
from vouchgate.errors import RequestError
from vouchgate.gate.gate import Gate
from vouchgate.gate.spending import all_limits

log = logging.getLogger(__name__)

_FORGETS_SPEND = (
    "`max_spend` counts only what this Gateway spends until it closes."
    " For a cap that lasts, pass `data_dir` or set `state.url`."
)


class Gateway:
    """The routes of a config, without the HTTP server. Any thread or event loop may call it.

    `config` is a file's path, a dict of the same shape, or what `load_config` returned.
    Turn state is kept in memory, unless there is a `data_dir` or the config has a `state.url`.
    """

    def __init__(
        self,
        config: Config | Mapping[str, Any] | str | os.PathLike[str],
        *,
        data_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(config, Mapping):
            config = config_from_dict(config)
        elif not isinstance(config, Config):
            config = load_config(config)
        for warning in config.warnings:
            log.warning("%s", warning)
        if any(all_limits(config)) and not (data_dir or config.state.url):
            log.warning(_FORGETS_SPEND)
        self._new_gate = partial(Gate, config, data_dir=Path(data_dir) if data_dir else None)
        self._lock = threading.Lock()
        self._thread = self._open()

    async def chat(
        self,
        model: str,
        messages: list[dict[str, Any]],
        *,
        extra_headers: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Answer:
        """Send a Chat request to the route `model`. Raises `RequestError` or `BackendError`."""
        question = _whole({"model": model, "messages": messages, **fields}, extra_headers)
        return await asyncio.wrap_future(self._send(question))

    def chat_sync(
        self,
        model: str,
        messages: list[dict[str, Any]],
        *,
        extra_headers: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Answer:
        """`chat`, for code that is not async."""
        call = self._send(_whole({"model": model, "messages": messages, **fields}, extra_headers))
        try:
            return call.result()
        finally:
            call.cancel()  # after Ctrl-C

    def stream(
        self,
        model: str,
        messages: list[dict[str, Any]],
        *,
        extra_headers: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Stream:
        """`chat`, with the text in pieces, for `for` or `async for`."""
        if fields.get("n") not in (None, 1):
            raise RequestError("`stream` gives one choice. For several, use `chat`.", param="n")
        fields = {"stream_options": {"include_usage": True}, **fields, "stream": True}
        question = Question.of({"model": model, "messages": messages, **fields}, extra_headers)
        return Stream(partial(self._send, question))

    async def close(self) -> None:
        """Calls under way are cancelled. Background work gets `server.drain_seconds` to end."""
        with self._closing() as closed:
            await asyncio.wrap_future(closed)

    def close_sync(self) -> None:
        """`close`, for code that is not async."""
        with self._closing() as closed:
            closed.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close_sync()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _open(self) -> GateThread:
        thread = GateThread(self._new_gate())
        self._when_dropped = weakref.finalize(self, thread.stop)
        return thread

    def _send(self, question: Question, on_text: OnText | None = None) -> Future[Answer]:
        with self._lock:
            if not self._thread.is_open:
                self._thread = self._open()
            return self._thread.submit(partial(question.ask, on_text=on_text))

    @contextmanager
    def _closing(self) -> Iterator[Future[None]]:
        with self._lock:
            thread = self._thread
            closed = thread.stop()
            self._when_dropped.detach()
        try:
            yield closed
        finally:
            thread.cut_off()  # work is left only if the wait was interrupted


def _whole(fields: dict[str, Any], headers: Mapping[str, str] | None) -> Question:
    question = Question.of(fields, headers)
    if question.envelope.stream:
        raise RequestError("`chat` returns whole replies. For a stream, call `stream`.")
    return question
