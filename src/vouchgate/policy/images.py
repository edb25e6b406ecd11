"""The images of a request. Whoever judges its answer is shown them too."""

from msgspec import structs

from vouchgate.conversation.messages import Media, media_in, parts_in
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn

_MOST_SHOWN = 8


def can_be_shown(request: Request, turn: Turn) -> bool:
    """Is all the media images, of which a judge could see those that matter?"""
    media = media_in(parts_in(request.messages))
    if not all(one.kind == "image" and one.url for one in media):
        return False  # a file id means nothing to a local server
    # An agent's older screenshots give way, as its older steps do.
    return len(media_in(parts_in(request.messages[: turn.start + 1]))) <= _MOST_SHOWN


def with_images(question: Request, request: Request, turn: Turn) -> Request:
    """Put the images before the record: those through the task, and then the newest steps'."""
    if not request.has_media:
        return question
    given = media_in(parts_in(request.messages[: turn.start + 1]))
    later = media_in(parts_in(turn.after_task))[-max(1, _MOST_SHOWN - len(given)) :]
    images = [Media("image", one.url) for one in (*given, *later) if one.kind == "image"]
    (message,) = question.messages
    return structs.replace(question, messages=(message.with_parts([*images, *message.parts]),))
