"""Images and files, as the neutral model holds them: by URL, or inline in a `data:` URL."""

import base64
import re
from typing import NamedTuple

from vouchgate.conversation.messages import Media, Text
from vouchgate.errors import RequestError
from vouchgate.wire.documents import cannot_translate

_DATA_URL = re.compile(r"data:([\w.+/-]*)[^,]{0,200};base64,")
_TEXT_TYPE = re.compile(r"text/.*|application/(?:.*\+|x-)?(?:json|xml|yaml|toml|javascript)")


class Inline(NamedTuple):
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def inline(media: Media) -> Inline | None:
    url = media.url or ""
    if found := _DATA_URL.match(url):
        return Inline(found[1].lower().replace("image/jpg", "image/jpeg"), url[found.end() :])
    # OpenAI takes a PDF's bare base64 too.
    return Inline("application/pdf", url) if url.startswith("JVBER") else None


def is_link(media: Media) -> bool:
    return (media.url or "").startswith(("https://", "http://"))


def as_text(media: Media) -> Text | None:
    """A text file's content. Each format has its own kind of document, but all have text."""
    data = inline(media) if media.kind == "file" else None
    if data is None or not _TEXT_TYPE.fullmatch(data.media_type):
        return None
    try:
        content = base64.b64decode(data.base64).decode(errors="replace")
    except ValueError:
        raise RequestError("An attached text file is not valid base64.") from None
    return Text(f"[Attached file: {media.name or 'text'}]\n{content}")


def unsupported(media: Media, format: str) -> RequestError:
    if media.kind == "other":
        return cannot_translate(f"Content of type `{media.name}`", format)
    how = " given by `file_id`" if media.file_id else " given by URL" if is_link(media) else ""
    return cannot_translate(f"The {media.kind}{how}", format)
