"""The model-written examples under training/examples."""

import random
import re
from pathlib import Path

_FOLDER = Path(__file__).parent / "examples"
_SLOT = re.compile(r"\{([a-z]+)\}")


def lines(name: str) -> list[str]:
    written = (_FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
    return [line for line in written if line and not line.startswith("# ")]


def fillings(line: str, count: int) -> list[str]:
    """Up to `count` texts made by filling the line's {slots}; always the same ones."""
    chance = random.Random(line)
    filled = (_SLOT.sub(lambda slot: chance.choice(_VALUES[slot[1]]), line) for _ in range(count))
    return list(dict.fromkeys(text[0].upper() + text[1:] if line[0] == "{" else text for text in filled))


_VALUES = {name: values.split("|") for name, _, values in (line.partition(": ") for line in lines("slots"))}
