"""What a run concludes about one row."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction, Target
from spanguard.model.verdict import STATUS_ORDER, GuardVerdict, Status

STATUSES: tuple[Status, ...] = ("PASSED", "FAILED", "ERROR", "SKIPPED")

# A side of a call is shown as the texts of the first of its targets that has any.
_SIDES: dict[str, tuple[Target, ...]] = {
    "input": ("input", "tool_result", "document"),
    "output": ("output", "tool_call"),
}
_MOST_TEXTS = 20


class GuardResult(Struct, array_like=True, gc=False):
    """What one guard concludes about a row."""

    name: str
    status: Status
    score: float | None = None
    detail: str = ""
    unread: bool = False


class Change(NamedTuple):
    """A row's status, and the different one that it has under the compared config."""

    old: Status
    new: Status
    policy: str = ""  # named if only its verdict changes, and not the row's


class RowResult(Struct, array_like=True, frozen=True, gc=False):
    """The verdicts on one row. Its texts are masked."""

    status: Status
    guards: Mapping[str, GuardResult] = {}
    policies: Mapping[str, Status] = {}
    problem: str = ""  # why the guards did not run
    partial: bool = False  # a guard left some of the text unread
    other: "RowResult | None" = None  # under the compared config
    # Rows with the same verdicts share one result. These are filled in for a row that is shown.
    has_texts: bool = False
    input: str = ""
    output: str = ""
    number: int = 0  # among the dataset's rows, from 1
    id: str = ""
    label: bool | None = None

    @property
    def change(self) -> Change | None:
        """Under the compared config. One policy that fails under both must not hide what another does."""
        if self.other is None:
            return None
        changes = [Change(old, self.other.policies.get(name, old), name) for name, old in self.policies.items()]
        return next((it for it in (Change(self.status, self.other.status), *changes) if it.old != it.new), None)

    @property
    def has_passed(self) -> bool:
        return self.status == "PASSED" and not self.partial

    @property
    def has_trouble(self) -> bool:
        """Under either config. A guard that had nothing to read is none."""
        return self.status in ("FAILED", "ERROR") or self.partial or bool(self.other and self.other.has_trouble)

    @property
    def is_final(self) -> bool:
        """False if a further try could end otherwise."""
        retried = any(each.status == "ERROR" or each.unread for each in self.guards.values())
        return not (retried or self.problem or self.partial) and (self.other is None or self.other.is_final)

    @property
    def detail(self) -> str:
        """Why it did not pass, in one line."""
        blamed = [each for each in self.guards.values() if each.status in ("FAILED", "ERROR", self.status)]
        notes = [f"{each.name}: {each.detail or each.status.lower()}" for each in blamed if each.status != "PASSED"]
        return self.problem or "; ".join(notes) or ("a guard read only a part of it" if self.partial else "")


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUS_ORDER.__getitem__, default="SKIPPED")


def masked_texts(call: Interaction, redactor: Redactor) -> dict[str, str]:
    """The new turn's input and output."""
    new = [passage for passage in call.passages() if not passage.history and not passage.reasoning]
    texts = {}
    for side, targets in _SIDES.items():
        found = ([it.text for it in new if it.target == target][:_MOST_TEXTS] for target in targets)
        texts[side] = "\n".join(redactor.quote(text) for text in next(filter(None, found), []))
    return texts


def detail_of(guard: GuardVerdict) -> str:
    """Why a guard did not pass, in one line."""
    if guard.status == "FAILED":
        places = dict.fromkeys(
            f"{it.type} in {it.target}" for it in guard.findings if it.end and not (it.in_history or it.noted)
        )
        return ", ".join(places) or guard.explanation or json.dumps(guard.result, ensure_ascii=False)
    return f"{guard.error_type}: {guard.error_message}" if guard.status == "ERROR" else guard.skip_reason
