"""Change a JSON document and keep it JSON, since most changes to its bytes stop at the syntax."""

import ast
import copy
import json
from pathlib import Path

ODD_VALUES = [
    *(None, True, False, 0, -1, 1, 2, 0.5, 2**63, 10**400, -1e308),
    *("", " ", "\n", "\ud83d", "x" * 70, [], {}, [None], [[]], [{}]),
]


def words_in(package):
    """The short strings in a package's source, among them every field that it knows."""
    trees = [ast.parse(path.read_bytes()) for path in Path(package.__file__).parent.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {getattr(node.target, "id", "") for node in nodes if isinstance(node, ast.AnnAssign)}
    strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
    return sorted(word for word in names | strings if isinstance(word, str) and len(word) < 45)


def mutated(data, words, random):
    """Raises ValueError if `data` is not a JSON object or list with something in it."""
    document = json.loads(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        if not (places := list(_places(document))):
            raise ValueError("There is nothing to change.")
        (holder, key), (other, its_key) = random.choices(places, k=2)
        value = random.choice((other[its_key], random.choice(ODD_VALUES), random.choice(words)))
        value = copy.deepcopy(value)
        match random.randrange(4):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[str(random.choice((its_key, random.choice(words))))] = value
            case 1:
                holder.insert(key, copy.deepcopy(random.choice(holder)))
            case _:
                holder[key] = value
    return json.dumps(document).encode()


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
