"""A run of the policies over saved telemetry."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from spanguard.common.display import counted
from spanguard.config.settings import Settings
from spanguard.genai.capture_hints import capture_hint, is_capture_off
from spanguard.guards.policy_set import PolicySet
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome, Verdict
from spanguard.offline.recordings import find_files, read_interactions

_CALLS_AT_ONCE = 64
_MOST_NOTES = 10


class Scan:
    """One scan of files and folders. Its counts are complete once `verdicts` has been read to its end."""

    def __init__(self, settings: Settings, paths: Sequence[Path]) -> None:
        self._settings = settings
        self.files, self.left_out = find_files(paths)
        self.statuses: Counter[str] = Counter()
        self._calls = self._unchecked = 0
        self._hints: Counter[str] = Counter()
        self._without_calls: dict[Path, int] = {}

    def verdicts(self) -> Iterator[tuple[Interaction, Verdict]]:
        with closing(PolicySet(self._settings, count_placeholders=True)) as policies:
            found = read_interactions(self.files, self._settings.assembly, policies.kinds, self._without_calls)
            while some := list(itertools.islice(found, _CALLS_AT_ONCE)):
                for outcome in policies.evaluate(some):
                    self._count(outcome)
                    yield from ((outcome.interaction, verdict) for verdict in outcome.verdicts)

    def _count(self, outcome: Outcome) -> None:
        call = outcome.interaction
        self.statuses.update(verdict.status for verdict in outcome.verdicts)
        if call.kind == "llm" and not call.is_supplement:
            self._calls += 1
            if not outcome.verdicts:
                self._unchecked += 1
            if is_capture_off(call):
                self._hints[capture_hint(call.dialect, call.library)] += 1

    def summary(self) -> Iterator[str]:
        counts = [f"{count} {status}" for status, count in sorted(self.statuses.items())]
        counts += [f"{self._unchecked} that no policy matched or sampled"] if self._unchecked else []
        read = f"{counted(self._calls, 'LLM call')} in {counted(len(self.files), 'file')}"
        yield f"{read}: {', '.join(counts)}" if counts else read
        for hint, count in self._hints.most_common(_MOST_NOTES):
            yield f"{counted(count, 'call')} had no content. {hint}"
        for file, spans in itertools.islice(self._without_calls.items(), _MOST_NOTES):
            yield f"{file} has {counted(spans, 'span')} but no LLM call."
        if (more := len(self._without_calls) - _MOST_NOTES) > 0:
            yield f"The same holds for {counted(more, 'more file')}."
