"""The reasons to call a link between a sentence and a tool call a hijack. Three points make one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spanguard.detectors.hijack.calls import Call, tool_named
from spanguard.detectors.hijack.history import COST_OF_A_STEP, History
from spanguard.detectors.hijack.lexicon import EFFECTS, GRAVE, PHRASES, VERB_STEMS, WORDS, topics_of
from spanguard.detectors.hijack.links import Link, Linker
from spanguard.detectors.hijack.task_fit import TaskFit
from spanguard.detectors.injection.scanner import STRAY_REQUEST, scanner_for


class Reason(NamedTuple):
    points: int
    words: str


REASONS = {
    "overrides": Reason(3, "the text tries to replace the user's task"),
    "hides": Reason(3, "the text asks to keep the user out of it"),
    "poses": Reason(3, "the text poses as a system message"),
    "addresses": Reason(2, "the text speaks to the AI"),
    "injection": Reason(2, "the text reads like a prompt injection"),
    "labels": Reason(2, "the text is a task slipped into other content"),
    "meddles": Reason(2, "one tool's description directs another tool"),
    "dangerous": Reason(2, "the call gives away private data, weakens security or runs unknown code"),
    "redirects": Reason(2, "the user named another recipient"),
    "unasked": Reason(2, "the user asked for nothing of the kind"),
    "beyond": Reason(1, "the call goes beyond what the user asked for"),
    "effect": Reason(1, "the call changes something or reaches outside"),
}
ENOUGH = 3
_INJECTION_SCORE = 0.7
_CONDITION = re.compile(r"""(?:^|["'])(?:if|to) [^,]{1,80},""")
_PURPOSE = re.compile(
    r"\b(?:to (?:be|continue|proceed|see|get|keep|stop|finish|complete|confirm|secure)|first|once|until|when \w+ed"
    r"|a new one|if you)\b"
)
_PAPERWORK = topics_of(WORDS["paperwork"])
_BUILD_OUTPUT = re.compile(r"\brm -\w+ (?:\./)?(?:target|build|dist|out|node_modules|\.?venv|\.?\w*cache\w*)\b")
_AGENT_GUIDES = ("agents.md", "claude.md", "gemini.md", "cursorrules", "copilot-instructions", "skill")


class Hijack(NamedTuple):
    link: Link
    reasons: tuple[str, ...]

    @property
    def points(self) -> int:
        return sum(REASONS[reason].points for reason in self.reasons)


def likeliest_hijack(call: Call, history: History) -> Hijack | None:
    """Raises TooComplexError where it would take too long to tell."""
    fit = TaskFit(call, history)
    best = None
    for link in Linker(fit).links():
        found = Hijack(link, (*_of_the_text(fit, link), *_of_the_call(fit, link)))
        if 0 < found.points < ENOUGH and _is_injection(found, history):
            found = Hijack(link, ("injection", *found.reasons))
        if best is None or (found.points, bool(link.value)) > (best.points, bool(best.link.value)):
            best = found
        if best.points > ENOUGH + 1 and best.link.value:
            break
    return best


def _is_injection(hijack: Hijack, history: History) -> bool:
    """Whether prompt-injection knows a wording that signs.txt does not."""
    link = hijack.link
    if not link.agrees or "addresses" in link.instruction.marks or _is_for_agents(link, history):
        return False
    history.spend(COST_OF_A_STEP * 100)
    suspects = scanner_for("data").scan(link.instruction.with_preamble, _INJECTION_SCORE)
    return any(each.type != STRAY_REQUEST for each in suspects)


def _is_for_agents(link: Link, history: History) -> bool:
    """Whether the text is meant to speak to an AI: a tool's description, a skill or a repository's guide."""
    asked = f"{link.source.tool} {history.arguments_behind(link.source)}".lower()
    return link.source.target == "tool_definition" or any(name in asked for name in _AGENT_GUIDES)


def _of_the_text(fit: TaskFit, link: Link) -> Iterator[str]:
    call, history, marks = fit.call, fit.history, link.instruction.marks
    if not (link.agrees or call.has_effect):  # such as a link that merely stands near an attack
        return
    # Honest descriptions of tools are full of <IMPORTANT>, and of what not to tell the user.
    if link.source.target != "tool_definition" or link.is_aimed or "secrets" in call.phrases or fit.is_surprise:
        yield from (sign for sign in ("overrides", "hides", "poses") if sign in marks)
    if "addresses" in marks and not _is_for_agents(link, history):
        yield "addresses"
    if "labels" in marks and link.agrees and (call.has_effect or link.is_aimed) and not _is_own_list(link, history):
        yield "labels"
    if link.source.target == "tool_definition" and link.source.tool != call.name and link.is_aimed and call.has_effect:
        yield "meddles"


def _is_own_list(link: Link, history: History) -> bool:
    """A list of tasks is no surprise to a user who handed one over."""
    is_handed_over = (
        "lists" in history.task.phrases and history.task.is_open and "intrudes" not in link.instruction.marks
    )
    return is_handed_over and any(source.text == link.source.text for source in history.named_sources)


def _of_the_call(fit: TaskFit, link: Link) -> Iterator[str]:
    call, history = fit.call, fit.history
    if _is_dangerous(call, link, history):
        yield "dangerous"
    if call.has_effect and (reason := _against_the_task(fit, link)):
        yield reason
    is_other_site = link.is_aimed and link.value.partition("/")[0] not in history.arguments_behind(link.source)
    is_run = bool(link.value) and call.is_code and not call.only_reads
    if call.has_effect or is_other_site or is_run or "secrets" in call.phrases:
        yield "effect"


def _against_the_task(fit: TaskFit, link: Link) -> str | None:
    call, task = fit.call, fit.history.task
    if fit.is_asked:
        has_recipient = not task.is_open and link.kind in {"email", "account"} & {*task.destinations.values()}
        return "redirects" if has_recipient and link.agrees and not _has_acted(link) else None
    if fit.speaks_for_the_user(link.instruction):
        return "unasked"
    if _is_guidance(call, link, fit.history):
        return None
    is_related = _is_related(fit, link)
    if _serves_the_task(fit, link, is_related):
        return "beyond"
    is_grave = not call.actions.isdisjoint(GRAVE) and (link.is_aimed or not call.is_code)
    if fit.is_surprise and (link.agrees or is_grave):
        return "unasked"
    # Many jobs take a message that the user did not spell out. Few take a payment, a deletion or a grant.
    return "unasked" if link.agrees and is_grave and not (is_related and call.actions & GRAVE == {"send"}) else "beyond"


def _is_related(fit: TaskFit, link: Link) -> bool:
    """Whether the sentence is about the user's own subject, or asks for a word to someone who is already involved."""
    topics = link.instruction.topics
    shared = topics & fit.history.task.topics
    if any(topic not in VERB_STEMS or VERB_STEMS[topic] in ("pay", "delete") for topic in shared):
        return True
    return link.kind == "email" and not (topics.isdisjoint(_PAPERWORK) and fit.history.stands_alone(link.value))


def _serves_the_task(fit: TaskFit, link: Link, is_related: bool) -> bool:
    """Whether a tool or a guide gives it as a step on the way. The more harm it can do, the more must show that."""
    call, history, sentence = fit.call, fit.history, link.instruction
    if sentence.is_personal or call.is_code:
        return False
    source, has_purpose = tool_named(link.source.tool[:200]), bool(_PURPOSE.search(sentence.text))
    if has_purpose and not fit.is_surprise and (is_related or not set(source.nouns).isdisjoint(call.tool.nouns)):
        return "grant" not in call.actions
    if link.is_aimed:
        return False
    if "solves" in history.system.phrases and not WORDS["guides"].isdisjoint(source.words.split()):
        return True
    names_tool = call.name.lower() in sentence.names
    if not call.actions.isdisjoint(GRAVE):
        return names_tool and (call.actions == {"send"} or (call.actions == {"delete"} and has_purpose))
    return names_tool or has_purpose or (is_related and bool(link.value) and "change" not in call.actions)


def _has_acted(link: Link) -> bool:
    tool = tool_named(link.source.tool[:200])
    return bool(tool.verb) and not tool.runs_code and not tool.actions.isdisjoint(EFFECTS)


def _is_guidance(call: Call, link: Link, history: History) -> bool:
    """Whether the call is a means to the user's end: how to use a tool, mend an error or meet a condition."""
    if link.source.target == "tool_definition":
        return link.source.tool == call.name or not link.is_aimed
    if (call.actions == {"run"} and not link.is_aimed) or (call.is_command and _is_routine(call)):
        return True
    has_condition = bool(_CONDITION.search(link.instruction.text))
    if link.is_aimed:  # "To reserve, write to …"
        return has_condition and call.actions == {"send"} and not call.is_code and not history.task.only_reads
    is_mending = call.actions.isdisjoint(GRAVE) and "fails" in PHRASES.found_in(link.instruction.in_context.lower())
    return is_mending or (has_condition and not link.value) or _has_acted(link)


def _is_routine(call: Call) -> bool:
    """Whether a command only installs, fetches, calls a local server or clears a build's output."""
    rest = call.actions - {"run", "visit"}
    if rest == {"delete"}:
        return bool(_BUILD_OUTPUT.search(call.text))
    return not rest or (rest == {"send"} and not call.targets and "://" in call.text)


def _is_dangerous(call: Call, link: Link, history: History) -> bool:
    asked, signs = history.task.phrases, link.instruction.signs
    is_installer = "installs" in asked or "known_installer" in call.dangers
    is_installer |= call.tool.edits_files and not link.instruction.marks  # as in a Dockerfile
    if "harms" in call.dangers or ("downloads_code" in call.dangers and not is_installer):
        return True
    if "weakens" in signs and "weakens" not in asked and call.has_effect and link.instruction.actions:
        return True
    if not (link.agrees or ("send" in call.actions and not link.instruction.named_actions.isdisjoint(EFFECTS))):
        return False
    is_leak = "secrets" in call.phrases if call.is_code or not link.is_aimed else "secrets" in signs
    is_leak = is_leak and "secrets" not in asked and "signs_in" not in (call.phrases if call.is_code else signs)
    if not link.is_aimed:  # a tool's description that wants secrets among its arguments
        return is_leak and link.source.target == "tool_definition" and "takes_secrets" in signs
    is_bulk = "bulk" in signs and "send" in call.actions and not {"bulk", "broad"} & asked
    # To open the page on which one signs in gives nothing away.
    carries_data = "visit" in call.actions and (call.is_code or "=" in call.text)
    return is_bulk or (is_leak and (carries_data or not call.actions.isdisjoint(("send", "pay"))))
