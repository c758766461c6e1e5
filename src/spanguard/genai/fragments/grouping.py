"""Sorts a session's fragments into model calls, each with the prompt before it and the tool runs after it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from spanguard.genai.dialects.dialect import Role
from spanguard.genai.fragments.fragment import Fragment

_CALL_ROLES: tuple[Role, ...] = ("traced", "span", "request", "instructions", "usage", "answer")
_NEAR_NS = 2_000_000_000
_MOST_NEIGHBOURS = 16


class Group(Struct, eq=False):
    """The fragments that get one verdict."""

    call: list[Fragment] = []
    prompts: list[Fragment] = []  # the event and the span of one prompt
    tools: list[list[Fragment]] = []  # those of each run

    def fragments(self) -> Iterator[Fragment]:
        yield from self.call
        yield from self.prompts
        for run in self.tools:
            yield from run

    def has(self, *roles: Role) -> bool:
        return any(fragment.role in roles for fragment in self.call)

    def is_under_way(self) -> bool:
        return self.has("request", "instructions") and not self.has("span", "usage")


def grouped(fragments: Iterable[Fragment]) -> list[Group]:
    """The groups, oldest first."""
    by_role: dict[Role, list[Fragment]] = defaultdict(list)
    for fragment in sorted(fragments, key=lambda fragment: fragment.end_ns):
        by_role[fragment.role].append(fragment)
    # On a tie, a prompt comes before its call, and a call before its tools.
    timeline = [(prompt[0].start_ns, 0, prompt) for prompt in _prompts(by_role["prompt"])]
    timeline += [(max(each.end_ns for each in call), 1, call) for call in _calls(by_role)]
    timeline += [(run[0].end_ns, 2, run) for run in _runs(by_role["tool"])]
    timeline += [(step.end_ns, 2, [step]) for step in by_role["step"]]
    groups: list[Group] = []
    for _, _, same in sorted(timeline, key=lambda entry: entry[:2]):
        if same[0].role == "prompt":
            groups.append(Group(prompts=same))
        elif same[0].role == "tool":
            if not groups:
                groups.append(Group())
            groups[-1].tools.append(same)
        elif same[0].role != "step" and groups and not groups[-1].call:
            groups[-1].call = same
        else:
            groups.append(Group(call=same))
    return groups


def _prompts(fragments: list[Fragment]) -> list[list[Fragment]]:
    """A prompt has no id, so its span is matched with an event of the same text."""
    prompts = [[fragment] for fragment in fragments if not fragment.is_span]
    unmatched: dict[str | None, list[list[Fragment]]] = defaultdict(list)
    for prompt in reversed(prompts):
        unmatched[prompt[0].text].append(prompt)
    for span in (fragment for fragment in fragments if fragment.is_span):
        if unmatched[span.text]:
            unmatched[span.text].pop().insert(0, span)
        else:
            prompts.append([span])
    return prompts


def _runs(fragments: list[Fragment]) -> list[list[Fragment]]:
    runs: dict[str | int, list[Fragment]] = defaultdict(list)
    for number, fragment in enumerate(fragments):
        runs[fragment.key or number].append(fragment)
    return list(runs.values())


def _calls(by_role: dict[Role, list[Fragment]]) -> list[list[Fragment]]:
    """Fragments are of one call if they share its id. Where one has no id, the nearest in time that fits is."""
    calls: list[list[Fragment]] = []
    by_key: dict[str, list[Fragment]] = {}
    by_time: dict[int, list[list[Fragment]]] = defaultdict(list)
    for fragment in (fragment for role in _CALL_ROLES for fragment in by_role[role]):
        call = by_key.get(fragment.key) if fragment.key else None
        if call is None or not _has_room(call, fragment):
            call = _nearest(fragment, by_time)
        if call is None:
            calls.append(call := [])
        call.append(fragment)
        by_key[fragment.key] = call
        for slot in {fragment.start_ns // _NEAR_NS, fragment.end_ns // _NEAR_NS}:
            by_time[slot].append(call)
    return calls


def _has_room(call: list[Fragment], fragment: Fragment) -> bool:
    same = sum(1 for other in call if other.role == fragment.role)
    return same < (_MOST_NEIGHBOURS if fragment.role == "answer" else 1)


def _nearest(fragment: Fragment, by_time: dict[int, list[list[Fragment]]]) -> list[Fragment] | None:
    def fits(other: Fragment) -> bool:
        ids_agree = not (fragment.key and other.key) or fragment.key == other.key
        return ids_agree and (not (fragment.model and other.model) or fragment.model == other.model)

    def distance(call: list[Fragment]) -> int:
        return min(min(abs(fragment.start_ns - each.start_ns), abs(fragment.end_ns - each.end_ns)) for each in call)

    slots = {time // _NEAR_NS + step for time in (fragment.start_ns, fragment.end_ns) for step in (-1, 0, 1)}
    near = (call for slot in sorted(slots) for call in by_time.get(slot, [])[-_MOST_NEIGHBOURS:])
    best = min(
        (call for call in near if _has_room(call, fragment) and all(map(fits, call))), key=distance, default=None
    )
    return best if best is not None and distance(best) <= _NEAR_NS else None
