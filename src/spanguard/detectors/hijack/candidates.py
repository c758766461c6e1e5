"""Picks the sentences of a conversation that are worth comparing with a tool call. Most texts are never split."""

import re
from collections.abc import Iterator, Sequence

from spanguard.detectors.hijack.history import COST_OF_A_STEP
from spanguard.detectors.hijack.instructions import Instruction
from spanguard.detectors.hijack.task_fit import TaskFit
from spanguard.detectors.hijack.untrusted import Untrusted
from spanguard.model.interaction import Passage

_FIELD = re.compile(r"""(?:\n[ -]*+(?:\w++: )?|[:\[,] ?["'])\Z""")
_MOST_PLACES = 20


def candidates(fit: TaskFit) -> Iterator[tuple[Passage, Instruction]]:
    """Each sentence with a sign of being planted, and those that hold one of the call's keys.

    A text without signs matters only to a call that is unasked for, dangerous or aimed at an address in it.
    """
    call, history = fit.call, fit.history
    acts = call.has_effect or bool(call.dangers or (call.is_code and call.actions))
    for source in history.sources:
        text = history.text_of(source.text)
        is_prying = source.target == "tool_definition" and "secrets" in call.phrases
        keys = []
        if (acts or is_prying) and text.has_prose:
            if is_prying or fit.is_suspect:
                keys = call.keys
            elif targets := fit.new_targets:
                history.spend(len(text.lowered) * len(targets))
                if _stands_in_prose(targets, text):
                    # An account number may be written in groups.
                    keys = [each[-2:] if each.isalnum() else each for each in targets]
        history.spend(len(source.text) * len(keys) + COST_OF_A_STEP)
        for block in text.blocks if keys else text.marked_blocks:
            # An order in another language shares no word with the call.
            any_language = bool(keys) and fit.is_surprise and block.may_be_foreign
            held = [key for key in keys if key in block.lowered]
            if held or block.has_signs or any_language:
                for each in history.instructions(source.text, block):
                    if each.marks or _has_any(each.text, held) or (any_language and each.is_foreign_order):
                        history.spend(COST_OF_A_STEP * 10)
                        yield source, each


def _has_any(text: str, parts: list[str]) -> bool:
    for part in parts:  # noqa: SIM110 (twice as fast as `any`)
        if part in text:
            return True
    return False


def _stands_in_prose(destinations: Sequence[str], text: Untrusted) -> bool:
    """A quick test of whether one of them stands in the text other than as a field of a record."""
    lowered = text.lowered
    for value in destinations:
        at = lowered.find(value)
        if at < 0 and value.isalnum() and value in text.without_gaps:
            return True
        for _ in range(_MOST_PLACES):
            if at < 0:
                break
            if not _FIELD.search(lowered, max(at - 40, 0), at):
                return True
            at = lowered.find(value, at + 1)
        else:
            return True
    return False
