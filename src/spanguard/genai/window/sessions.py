"""The part of the window that holds fragments until their call is whole."""

from collections.abc import Hashable, Iterator

from msgspec import Struct, field

from spanguard.config.assembly import AssemblySettings
from spanguard.genai.fragments.fragment import Fragment
from spanguard.genai.fragments.grouping import Group, grouped
from spanguard.genai.fragments.stand_ins import LastPrompt, agent_step, steps_of_group
from spanguard.genai.window.expiring_map import ExpiringMap
from spanguard.genai.window.positions import Positions
from spanguard.genai.window.step import Step
from spanguard.model.telemetry import Tenant

_FRAGMENT_OVERHEAD = 1500  # bytes of Python objects
_MEMO_SIZE = 200
_MOST_MEMOS = 512


class _Session(Struct):
    key: tuple[Tenant, bytes]
    fragments: dict[tuple[int, int], Fragment] = {}  # by checksum, so that a resend counts once
    evaluated: dict[Hashable, None] = {}  # the latest of what has a verdict, as it may be told again
    last_prompt: LastPrompt = field(default_factory=LastPrompt)


class Sessions(ExpiringMap[tuple[Tenant, bytes], _Session]):
    """Each conversation's fragments. A call is given out once none of its fragments has come for `wait`."""

    def __init__(self, settings: AssemblySettings, unreturned: Positions) -> None:
        super().__init__(pending=settings.wait, quiet=settings.keep)  # a quiet one has no fragments
        self._wait_ns, self._keep_ns = int(settings.wait * 1e9), int(settings.keep * 1e9)
        self._unreturned = unreturned

    def add(self, fragment: Fragment, tenant: Tenant, now_ns: int, position: Hashable) -> None:
        key, checksum = (tenant, fragment.session_key()), fragment.checksum()
        session = self.get(key) or _Session(key)
        if checksum in session.fragments or checksum in session.evaluated:
            return
        if not session.fragments:
            self.put(key, session, "pending", now_ns, _MEMO_SIZE * len(session.evaluated))
        fragment.tenant, fragment.arrival_ns, fragment.position = tenant, now_ns, position
        session.fragments[checksum] = fragment
        self._unreturned.hold(fragment, position)
        self.grow(key, _size(fragment))

    def take_due(self, now_ns: int) -> Iterator[Step]:
        for entry in list(self.take_expired(now_ns)):
            if entry.state == "pending":
                yield from self._take(entry.item, now_ns, everything=False)

    def take_until(self, until_ns: int) -> Iterator[Step]:
        """Everything of the sessions that have waited since then, complete or not."""
        for entry in [each for each in self.entries.values() if each.since_ns <= until_ns]:
            yield from self._take(entry.item, entry.since_ns, everything=True)
            self.remove(entry.key)

    def take_oldest(self) -> Iterator[Step]:
        """Makes room."""
        if entry := self.oldest("quiet"):
            self.remove(entry.key)
        elif entry := self.oldest("pending"):
            yield from self._take(entry.item, entry.since_ns, everything=True)

    def times(self) -> list[int]:
        return [entry.since_ns for entry in self.entries.values() if entry.state == "pending"]

    def _take(self, session: _Session, now_ns: int, *, everything: bool) -> list[Step]:
        steps: list[Step] = []
        for group in grouped(session.fragments.values()):
            quiet_ns = now_ns - max(fragment.arrival_ns for fragment in group.fragments())
            if everything or quiet_ns >= (self._keep_ns if group.is_under_way() else self._wait_ns):
                for fragment in group.fragments():
                    del session.fragments[fragment.checksum()]
                    self._unreturned.release(fragment)
                steps += _news(session, group)
        session.evaluated = dict.fromkeys(list(session.evaluated)[-_MOST_MEMOS:])
        size = _MEMO_SIZE * (len(session.evaluated) + 1) + sum(map(_size, session.fragments.values()))
        self.put(session.key, session, "pending" if session.fragments else "quiet", now_ns, size)
        return steps


def _size(fragment: Fragment) -> int:
    return _FRAGMENT_OVERHEAD + 3 * len(fragment.raw)


def _memo(fragment: Fragment) -> Hashable:
    """What the spans and events of one call or tool run have in common."""
    return "tool" if fragment.role == "tool" else "call", fragment.key


def _news(session: _Session, group: Group) -> list[Step]:
    """The group's steps, less what had its verdict when it was told before."""
    evaluated, fragments = session.evaluated, list(group.fragments())
    steps: list[Step] = []
    if len(group.prompts) == 1:  # its event without its span, or its span without its event
        [prompt] = group.prompts
        if (counterpart := ("prompt", hash(prompt.text), not prompt.is_span)) in evaluated:
            del evaluated[counterpart]
            group.prompts = []
            if prompt.is_span and (step := agent_step(prompt, session.last_prompt)):
                steps.append(step)
        else:
            evaluated["prompt", hash(prompt.text), prompt.is_span] = None
    group.tools = [run for run in group.tools if _memo(run[0]) not in evaluated or any(each.text for each in run)]
    if group.has("traced"):
        group.call = []
    elif any(_memo(each) in evaluated for each in group.call):
        group.call = [each for each in group.call if each.role == "answer"]
    for fragment in fragments:
        evaluated[fragment.checksum()] = None
        if fragment.key:
            evaluated[_memo(fragment)] = None
    if group.call or group.prompts or group.tools:
        steps += steps_of_group(group, session.last_prompt)
    return steps
