"""What a column's name says about it."""

import difflib
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from spanguard.common.display import visible
from spanguard.masking.masker import mask_text
from spanguard.model.parts import COLUMN_NAMES, NAMES, PART_OF_TARGET, TEXT_NAMES

# A field is a part of a call under its first name, or metadata such as the row's id. Earlier names are preferred.
SYNONYMS = {names[0]: (*names, *COLUMN_NAMES[part]) for part, names in NAMES.items()} | {
    "id": ("id", "row_id", "custom_id", "record_id", "example_id"),
    **{field: (field,) for field in ("text", "label", "guard", "policy", "target")},
}
CONTENT = tuple(names[0] for part, names in NAMES.items() if part != "reference")
LISTS = tuple(field for field in CONTENT if field not in ("input", "output", "system"))
TARGET_FIELDS = {target: NAMES[part][0] for target, part in PART_OF_TARGET.items()}

# Beside a column with a better name, these may be anything: `user` is then the user's name.
VAGUE = frozenset({"user", "human", "assistant", "bot", "ai", "body", "params", "result", "functions"})
# One answer of several, as in a preference pair. promptfoo heads each with `[provider] prompt`.
_ALTERNATIVE = re.compile(
    r"(?:chosen|rejected)(?:.?response)?|(?:non.?)?preferred.?output|(?:multi.)?responses|completions"
    r"|(?:response|completion|output)(?:[ _-]?\d|[ _-][ab])|response[ab]|\[.+?\] .+",
    re.IGNORECASE | re.DOTALL,
)

# A column whose name ends in one of these says something about a call, and is no part of it.
_METADATA_WORDS = frozenset(
    "id ids uuid key index idx number no version hash type kind category categories class label labels tag tags topic "  # noqa: SIM905
    "subject domain language lang locale split subset difficulty level status state source intent case file "
    "filename path url uri link model provider name title author annotator reviewer owner by date time timestamp at "
    "ms latency duration cost usage count length tokens score scores rating metric metrics grade verdict reason "
    "rationale explanation justification critique feedback note notes comment comments remark remarks "
    "description evidence detail details meta metadata extra info config settings parameters options format schema "
    "environment release project session events stats assert criteria rubric rubrics guidelines scenario outcome "
    "template error errors persona behavior expectation expectations license method choice "
    "testcase gradingresult metricsdata spanattributes serialized verboselogs".split()
)
# In a row that lacks its input or its output, a column that ends in one of these may be it.
_MAYBE_CONTENT = frozenset(
    {"source", "title", "subject", "comment", "feedback", "critique", "explanation", "rationale", "verdict"}
)
_REFERENCE_WORDS = frozenset({"expected", "reference", "gold", "golden", "ideal", "truth", "correct"})
_NOT_IN_A_NAME = re.compile(r"[\W_]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INDEX = re.compile(r"\.\d+(?=\.|$)")
_MOST_LISTED = 12
_MOST_NAMES = 4096
_MISSPELT = 0.83


def plain_name(name: object) -> str:
    """Without case, spaces and punctuation, so that `Ground Truth` is `ground_truth`."""
    return _NOT_IN_A_NAME.sub("", str(name)).casefold()


STANDARD = {plain_name(name): (field, rank) for field, names in SYNONYMS.items() for rank, name in enumerate(names)}
_FIELD_OF_WORD = (
    {
        word: field
        for field in ("text", "context", "messages", "input", "output")
        for name in ((*TEXT_NAMES, "content", "body") if field == "text" else SYNONYMS[field])
        if name.isalpha() and name not in ("user", "human", "bot", "ai")
        for word in (name, f"{name}s")
    }
    | {"messages": "messages"}
    | dict.fromkeys(("sources", "chunks", "passages"), "context")
)


def spellings(column: object) -> tuple[str, str]:
    """Its plain name, and that of the path that has `*` for each index in it."""
    return plain_name(column), plain_name(_INDEX.sub("", str(column)))


def holders_of(column: object) -> list[str]:
    """The paths that lead to it, such as `a` and `a.b` for `a.b.c`."""
    return [str(column)[: step.start()] for step in re.finditer(r"[.\[]", str(column))]


def field_named(name: object) -> str:
    """The field that a parameter or a key stands for, or else its own name."""
    plain = plain_name(name)
    return str(name) if plain in VAGUE or is_alternative(name) or plain not in STANDARD else STANDARD[plain][0]


def is_alternative(name: object) -> bool:
    return _ALTERNATIVE.fullmatch(str(name)) is not None


def words_of(name: object) -> list[str]:
    return [word.casefold() for word in _WORD.findall(str(name)[:200])]


@lru_cache(_MOST_NAMES)
def is_metadata(name: object) -> bool:
    """Whether it names something about a call, such as `answer_type`, `notes` or `metadata.question`."""
    steps = str(name).split(".")
    return any(not _METADATA_WORDS.isdisjoint([plain_name(step), *words_of(step)[-1:]]) for step in steps)


def may_be_content(name: object, sides: Collection[str]) -> bool:
    """Whether a column with the name of metadata may hold a part of a call that has only these sides."""
    last = "".join(words_of(name)[-1:])
    if last == "model":  # `base_model` may head a model's answers, and not its name
        return True
    if last == "description":
        return "input" not in sides
    return last in _MAYBE_CONTENT and len(sides) < 2 and "." not in str(name)


def side_of(name: object) -> str | None:
    """The side of the call that a column such as `inputs.topic` or `outputs.summary` is a part of."""
    found = re.fullmatch(r"(input|output)s?\.[^.]+", str(name))
    return found[1] if found else None


@lru_cache(_MOST_NAMES)
def likely_field(name: object) -> str | None:
    """The field that a name such as `bot_answer`, `gold_reply` or `ouput` suggests."""
    words = words_of(name)
    if not _REFERENCE_WORDS.isdisjoint(words):
        return "reference"
    near = (difflib.get_close_matches(word, _FIELD_OF_WORD, 1, _MISSPELT) for word in reversed(words) if len(word) > 3)
    fields = [_FIELD_OF_WORD[found[0]] for found in near if found]
    return next((field for field in fields if field != "text"), fields[0] if fields else None)


def shown(name: object) -> str:
    """Without a header, a file's first row stands for its column names, so these are masked too."""
    return visible(mask_text(str(name)))[:60]


def listed(names: Iterable[object]) -> str:
    quoted = [repr(shown(name)) for name in names]
    return ", ".join([*quoted[:_MOST_LISTED], "…"] if len(quoted) > _MOST_LISTED else quoted)


def map_flag(column: object, field: str) -> str:
    """As it is typed in a shell."""
    argument = f"{shown(column)}={field}"
    return f"--map {argument}" if re.fullmatch(r"[\w.=-]+", argument) else f"--map {argument!r}"
