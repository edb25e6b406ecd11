"""Fuzz one target with atheris. Each distinct fault is saved to fuzz/findings/TARGET/."""

import argparse
import hashlib
import random
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["vouchgate"]):
    from fuzz.http_replies import damaged
    from fuzz.mutation import mutated, words_in
    from fuzz.seeds import seeds
    from fuzz.targets import TARGETS
    from vouchgate import conversation, wire

HERE = Path(__file__).parent
LONGEST_INPUT = 16_384


def saving_faults(name):
    """The search goes on after a fault, so that one run shows them all."""
    seen = set()

    def run(data):
        try:
            TARGETS[name](data)
        except Exception as error:  # noqa: BLE001
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (type(error), place.filename, place.lineno)) not in seen:
                seen.add(fault)
                path = save(HERE / "findings" / name, data)
                print(f"FAULT {path}", *traceback.format_exception(error), sep="\n", flush=True)

    return run


def save(folder, data):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / hashlib.sha256(data).hexdigest()[:12]
    path.write_bytes(data)
    return path


def mutator(words):
    def mutate(data, most, seed):
        chance = random.Random(seed)
        if chance.random() < 0.85:
            with suppress(ValueError, RecursionError):
                return mutated(data, words, chance)[:most]
        if chance.random() < 0.2:  # coverage cannot see into a regular expression
            place = chance.randint(0, len(data))
            return (data[:place] + chance.choice(words).encode() + data[place:])[:most]
        return atheris.Mutate(data, most)

    return mutate


def mutate_http(data, most, seed):
    chance = random.Random(seed)
    return damaged(data, chance)[:most] if chance.random() < 0.5 else atheris.Mutate(data, most)


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    corpus = HERE / "corpus" / options.target
    for seed in seeds(options.target):
        save(corpus, seed)
    limits = [f"-max_total_time={options.seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=30"]
    words = words_in(conversation if "results" in options.target else wire)
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *limits],
        saving_faults(options.target),
        custom_mutator=mutate_http if options.target == "http" else mutator(words),
    )
    atheris.Fuzz()


main()
