"""Tell which call a fragment of a Chat stream belongs to."""


class CallPositions:
    """Numbers a stream's calls.

    Some servers put every call at index 0, or at none: there a name with a new id starts a call.
    Others give each fragment of one call an id of its own.
    """

    def __init__(self) -> None:
        self._ids: list[str | None] = []
        self._by_index: dict[int | None, int] = {}

    def place(self, index: int | None, id: str | None, *, named: bool) -> tuple[int, bool]:
        """The call's position in the reply, and whether this fragment begins it."""
        position, count = self._by_index.get(index), len(self._ids)
        current = None if position is None else self._ids[position]
        # Where calls have no ids either, only a name can begin one.
        if position is None or (id != current if id else named and not current):
            if id and id in self._ids and not named:
                position = self._ids.index(id)
            elif position is None or named:
                position = count
                self._ids.append(id)
        self._by_index[index] = self._by_index[None] = position
        return position, position == count
