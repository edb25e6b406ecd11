"""How often a fast stream is read.

Waking up for a chunk, and writing it, costs far more than the chunk's bytes. So while several
streams are open, each fast one is read in batches. A lone or slow stream never waits.
"""

_SECONDS_PER_STREAM = 0.001
_LONGEST_REST_SECONDS = 0.01


class Pace:
    """Counts the open streams, in a `with` block each."""

    def __init__(self) -> None:
        self._streams = 0

    def __enter__(self) -> None:
        self._streams += 1

    def __exit__(self, *exception: object) -> None:
        self._streams -= 1

    def rest_after(self, waited: float) -> float:
        """For how many seconds to leave a stream unread, whose last chunk took `waited` to come."""
        rest = min(_SECONDS_PER_STREAM * (self._streams - 1), _LONGEST_REST_SECONDS)
        return rest if waited < rest / 2 else 0
