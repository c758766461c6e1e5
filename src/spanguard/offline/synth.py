"""Has a judge write questions and answers from documents."""

import itertools
import logging
import math
import os
import random
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spanguard.common.errors import UsageError
from spanguard.common.text import well_formed
from spanguard.evaluators.base import Environment, Skip
from spanguard.evaluators.judge.client import JudgeError, shared_judge
from spanguard.masking.masker import mask_text
from spanguard.offline.names import plain_name
from spanguard.offline.runner import Config, settings_from
from spanguard.offline.tables import BrokenRow, open_text, read_rows, reading, suffix_of

QuestionType = Literal["simple", "complex", "mcq"]

_ASKED = {
    "simple": "Each answer is one short phrase. Leave wrong_options empty.",
    "complex": "Each needs several facts, and an answer of a few sentences. Leave wrong_options empty.",
    "mcq": "Each has one short right answer, and three plausible but wrong ones in wrong_options.",
}
_PASSAGE_SIZE, _SHORTEST_TEXT, _MOST_AT_ONCE, _FRUITLESS_TRIES = 4000, 20, 5, 3


class _Question(BaseModel):
    question: str
    answer: str
    wrong_options: list[str] = []


class _Questions(BaseModel):
    questions: list[_Question]


def _pdf_text(path: Path) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        return "\n".join(page.extract_text() for page in pypdf.PdfReader(path).pages)
    except Exception as error:  # a damaged file raises errors of many kinds
        raise UsageError(f"{path}: cannot be read as a PDF: {error}") from None


def _passages(path: Path, encoding: str | None) -> list[str]:
    if suffix_of(path) == ".pdf":
        text = _pdf_text(path)
    elif suffix_of(path) in (".csv", ".tsv"):
        rows = list(read_rows(path, lambda _: False, encoding))
        if broken := next((row for row in rows if isinstance(row, BrokenRow)), None):
            raise UsageError(f"{path}: {broken}")
        text = "\n".join("; ".join(f"{name}: {cell}" for name, cell in row.items() if cell) for row in rows)
    else:
        with reading(path, encoding), open_text(path, encoding) as file:
            text = file.read()
            if "\0" in text[:2]:  # UTF-16 without a byte-order mark
                raise UnicodeError
    if len(text.strip()) < _SHORTEST_TEXT:
        raise UsageError(f"{path}: too little text to ask about; a scanned PDF needs OCR first")
    # Masking comes first: a value cut in two would no longer be recognised.
    lines = mask_text(well_formed(text)).splitlines()
    passages = [""]
    for line in itertools.chain.from_iterable(textwrap.wrap(each, _PASSAGE_SIZE // 2) for each in lines):
        if len(passages[-1]) > _PASSAGE_SIZE:
            passages.append("")
        passages[-1] += f"{line}\n"
    return passages


def synthesize(
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    config: Config,
    *,
    count: int = 10,
    type: QuestionType = "simple",
    judge: str | None = None,
    encoding: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Rows that `evaluate` reads. There are fewer than `count` if the judge finds no more distinct questions."""
    if type not in _ASKED:
        raise UsageError(f"there is no type of question '{type}'; choose from {', '.join(_ASKED)}")
    files = [files] if isinstance(files, str | os.PathLike) else files
    passages = [(Path(file).name, text) for file in files for text in _passages(Path(file), encoding)]
    if not passages:
        raise UsageError("name at least one document")
    random.Random(0).shuffle(passages)  # a few questions come from all over, not from the first pages
    asked: dict[str, list[str]] = {}
    seen: set[str] = set()
    fruitless, problem = 0, None
    with closing(shared_judge(Environment(judges=settings_from(config).judges), judge or "default")) as writer:
        author = f"model: {writer.settings.model}"
        for source, text in itertools.cycle(passages):
            if len(seen) >= count or fruitless >= _FRUITLESS_TRIES + min(len(passages) - 1, 10):
                break
            wanted = min(_MOST_AT_ONCE, count - len(seen), math.ceil(count / len(passages)))
            instructions = (
                f"Write {wanted} new questions that the document answers and that make sense without it, in its "
                f"language. Repeat none that was already asked. {_ASKED[type]}"
            )
            data = {"document": text, "already_asked": "\n".join(asked.setdefault(text, [])[-50:])}
            fruitless += 1
            try:
                written, problem = writer.ask(instructions, data, _Questions, temperature=0.7).questions, None
            except (JudgeError, Skip) as error:
                written, problem = [], error
            for each in written:
                key, row = plain_name(each.question), _row(each, type)
                if key and row and key not in seen and len(seen) < count:
                    seen.add(key)
                    asked[text].append(each.question)
                    fruitless = 0
                    yield row | {"context": text.strip(), "type": type, "source": source, "generated_by": author}
    if problem:
        raise UsageError(f"the judge stopped after {len(seen)} of {count} questions: {problem}")


def _row(written: _Question, type: QuestionType) -> dict[str, Any] | None:
    question, answer = written.question.strip(), written.answer.strip()
    if type != "mcq":
        return {"input": question, "reference": answer} if answer else None
    options = [answer, *(each.strip() for each in written.wrong_options[:3])]
    if len({each.casefold() for each in options if each}) < 4:
        return None
    random.Random(question).shuffle(options)
    lettered = [f"{letter}. {option}" for letter, option in zip("ABCD", options, strict=True)]
    return {"input": "\n".join([question, *lettered]), "reference": lettered[options.index(answer)]}
