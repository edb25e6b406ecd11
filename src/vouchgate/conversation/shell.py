"""Splits a shell script into commands and words, in one pass that respects quoting."""

import re

from msgspec import Struct

_BARE = re.compile(
    r"""(?P<space>[ \t\r]++|\\\n)|(?P<heredoc><<-?[ \t]*+['"\\]?[A-Za-z_][\w.-]*+['"]?)"""
    r"|(?P<open>[$<>]?\(|`)|(?P<close>\))|(?P<redirect>&>>?|[<>]++&?)|(?P<end>&&|\|\||[;&|\n])"
    r"""|'(?P<single>[^']*+)'?|(?P<quote>")|\\(?P<escaped>.)|(?P<comment>#)"""
    r"""|(?P<text>[^\s'"\\`$<>()&|;]++|.)""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(
    r'(?P<quote>")|(?P<open>\$\(|`)|\\(?P<escaped>["\\$`])|(?P<text>[^"\\$`]++|.)', re.DOTALL
)


class Command(Struct):
    words: list[str]
    fed: str = ""  # its here-document
    expands: bool = False  # the here-document's `$(...)` are run
    then: str = ""  # the operator that follows it


class _Level(Struct):
    """The command being read, at one depth of `$(...)`."""

    opener: str
    command: Command
    pieces: list[str]
    quoted: bool = False

    def end_word(self) -> None:
        if self.pieces:
            self.command.words.append("".join(self.pieces))
            self.pieces = []


def split_script(script: str) -> list[Command]:
    """The script's commands, those in `$(...)` before the one around them. Never fails."""
    return _Reader(script).read()


class _Reader:
    def __init__(self, script: str) -> None:
        self.script, self.at = script, 0
        self.levels = [_Level("", Command([]), [])]
        self.commands: list[Command] = []
        self.heredocs: list[tuple[str, Command]] = []

    def read(self) -> list[Command]:
        while True:
            level = self.levels[-1]
            token = (_IN_QUOTES if level.quoted else _BARE).match(self.script, self.at)
            if token is None:
                break
            self.at, kind = token.end(), token.lastgroup or ""
            if kind in ("text", "single", "escaped") or (kind == "comment" and level.pieces):
                level.pieces.append(token[kind])
            elif kind == "space":
                level.end_word()
            elif kind == "quote":
                level.quoted = not level.quoted
                level.pieces.append("")
            else:
                self._operate(kind, token[0], level)
        while self.levels:
            self._end_command(self.levels.pop(), "")
        return self.commands

    def _operate(self, kind: str, text: str, level: _Level) -> None:
        if level.opener and text == ("`" if level.opener == "`" else ")"):
            self._end_command(self.levels.pop(), ")")
        elif kind == "open":
            if text != "(":
                level.pieces.append("$()")
            self.levels.append(_Level(text, Command([]), []))
        elif kind == "comment":
            self.at = self._line_end()
        elif kind == "redirect":
            level.end_word()
            level.command.words.append(text)
        elif kind == "heredoc":
            level.end_word()
            closing = text.lstrip("<- \t")
            level.command.expands = closing[0] not in "'\"\\"
            # Inside `((...))` it is a shift.
            if level.opener != "(" or len(self.levels) < 3:
                self.heredocs.append((closing.strip("'\"\\"), level.command))
        else:
            self._end_command(level, text)
            if text == "\n":
                self._read_heredocs()

    def _end_command(self, level: _Level, then: str) -> None:
        level.end_word()
        if level.command.words:
            level.command.then = then
            self.commands.append(level.command)
            level.command = Command([])

    def _read_heredocs(self) -> None:
        for closing, command in self.heredocs:
            start = self.at
            while self.at < len(self.script):
                begin, end = self.at, self._line_end()
                self.at = end + 1
                if self.script[begin:end].strip() == closing:
                    command.fed = self.script[start:begin]
                    break
            else:
                command.fed = self.script[start:]
        self.heredocs = []

    def _line_end(self) -> int:
        end = self.script.find("\n", self.at)
        return len(self.script) if end < 0 else end
