"""The traces in the window: how each takes in steps, waits, goes quiet and leaves."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from spanguard.config.assembly import AssemblySettings
from spanguard.genai.dialects.events import may_add
from spanguard.genai.requests import SpanLog
from spanguard.genai.window.completion import complete, is_single_call
from spanguard.genai.window.expiring_map import Entry, ExpiringMap
from spanguard.genai.window.logs import Logs, SpanKey, WaitingLogs
from spanguard.genai.window.needs import Needs
from spanguard.genai.window.positions import Positions
from spanguard.genai.window.runs import runs_of_trace
from spanguard.genai.window.step import Step, read_logs_alone
from spanguard.genai.window.trace import Trace, TraceKey
from spanguard.genai.window.twins import absorb
from spanguard.model.interaction import Interaction
from spanguard.model.telemetry import Tenant

_NO_TRACE_ID = bytes(16)
_EARLY_JOINS = 8  # after that many tries, a call's logs are read only once more, when its wait ends


class Traces:
    """The window's traces. One that has changed must be put again. What is ready to be judged is added to `done`."""

    def __init__(self, settings: AssemblySettings, needs: Needs) -> None:
        self.now_ns = 0
        self.done: list[Interaction] = []
        self.needed = Positions()  # for a replay, by traces and logs
        self.unreturned = Positions()  # by waiting steps, fragments, and traces that are yet to be judged whole
        self.logs = WaitingLogs(settings, self.needed)
        self.waiting: ExpiringMap[Step, Trace] = ExpiringMap(waiting=settings.wait)
        # An active trace has work to do when it goes quiet. An idle one is quiet, but expected to go on.
        self.open: ExpiringMap[TraceKey, Trace] = ExpiringMap(active=settings.wait, idle=settings.keep)
        # Finished ones are remembered whatever the policies are, as a late span's verdict depends on them.
        # Most traces are a single call. Those are kept as their step alone, which is far cheaper.
        self.finished: ExpiringMap[TraceKey, Trace | Step] = ExpiringMap(remembered=settings.keep)
        self.changed: dict[TraceKey, Trace] = {}  # since the last outlines
        self._needs = needs
        self._overdue_ns = int(settings.overdue * 1e9)

    def __contains__(self, key: TraceKey) -> bool:
        return key in self.open.entries or key in self.finished.entries

    def find(self, key: TraceKey) -> Trace | None:
        if entry := self.open.entries.get(key):
            return entry.item
        if finished := self.finished.entries.get(key):
            return Trace.of_call(key, finished.item) if isinstance(finished.item, Step) else finished.item
        return None

    def holds_records(self, trace: Trace) -> bool:
        return bool(trace.waiting) or trace in self.needed.holders or trace in self.unreturned.holders

    def add(self, steps: Iterable[Step]) -> None:
        by_trace: dict[TraceKey, list[Step]] = defaultdict(list)
        for step in steps:
            key = step.call.tenant, (trace_id := step.turn_id or step.span.trace_id)
            logs = self.logs.get((key, step.span.span_id)) if self.logs.entries else None
            if logs and may_add(logs.records, step.call):
                step.join(logs.records)
            if step.state == "twin":  # of a span in another trace
                self._complete(step, Trace(key))
            elif len(trace_id) == len(_NO_TRACE_ID) and trace_id != _NO_TRACE_ID:
                by_trace[key].append(step)
            else:  # no other span can be joined to it
                alone = Trace(key)
                alone.add(step)
                self._complete(step, alone)
                self.close(alone)
        judges_runs = self._needs.judges_runs()
        for key, group in by_trace.items():
            if len(group) == 1 and not judges_runs and key not in self and is_single_call(step := group[0]):
                if self.logs.entries:
                    self.logs.hand_over((key, step.span.span_id), step.position)
                step.state = "returned"
                self.done.append(step.interaction((step.call,)))
                self.finished.put(key, step, "remembered", self.now_ns, step.size)
            else:
                self._add_to_trace(self.find(key) or Trace(key), group, judges_runs)

    def _add_to_trace(self, trace: Trace, steps: list[Step], judges_runs: bool) -> None:
        if not self.holds_records(trace):
            trace.held_since_ns = self.now_ns
        if len(steps) > 1:
            steps.sort(key=_completion_order)
        # All are added before any is completed, so that the better of two twins can win.
        for step in list(filter(trace.add, steps)):
            if judges_runs and step.kind != "span":
                self.needed.hold(trace, step.position)
                self.unreturned.hold(trace, step.position)
            if step.is_complete() and not (judges_runs and trace.waiting and step.kind == "agent"):
                self._complete(step, trace)
            else:
                trace.waiting += 1
                self.unreturned.hold(step, step.position)
                self.waiting.put(step, trace, "waiting", self.now_ns)
        self.put(trace)

    def add_logs(self, logs: Iterable[SpanLog], tenant: Tenant, position: Hashable) -> None:
        by_span: dict[SpanKey, list[SpanLog]] = defaultdict(list)
        for log in logs:
            by_span[(tenant, log.trace_id), log.span_id].append(log)
        for key, records in by_span.items():
            trace = self.find(key[0])
            step = trace.steps.get(key[1]) if trace else None
            if trace and step and step.state != "waiting":
                self._add_late_logs(step, trace, [record.raw for record in records])
                continue
            kept = self.logs.add(key, records, self.now_ns, position)
            if not (trace and step) or step.joins >= _EARLY_JOINS:
                continue
            if step.call.failed or any(record.has_output for record in records):
                step.join(kept.records)
                if step.is_complete():
                    self._end_wait(step, trace)
                    self.put(trace)

    def drop_logs(self, logs: Entry[SpanKey, Logs]) -> None:
        """A call that waits with these logs gets them first."""
        trace = self.open.get(logs.key[0])
        if trace and (step := trace.steps.get(logs.key[1])) and step in self.waiting.entries:
            self._give_up(step, trace)
            self.put(trace)
        elif logs.key in self.logs.entries:
            self.add(self.logs.give_up(logs))

    def _add_late_logs(self, step: Step, trace: Trace, records: list[bytes]) -> None:
        """They can add only to a call whose own span did not have all its content."""
        if step.kind == "llm" and step.state != "judge" and (step.joins or may_add(records, step.call)):
            if more := absorb((step.kept or step).call, read_logs_alone(records, step.call.tenant)):
                self.done.append(trace.supplement(step, more, self.now_ns))
            trace.size += 2 * sum(map(len, records))
            self.put(trace)

    def _give_up(self, step: Step, trace: Trace) -> None:
        """Ends a step's wait with whatever logs have come."""
        if logs := self.logs.get((trace.key, step.span.span_id)):
            step.join(logs.records)
        self._end_wait(step, trace)

    def _end_wait(self, step: Step, trace: Trace) -> None:
        self.waiting.remove(step)
        self.unreturned.release(step)
        trace.waiting -= 1
        self._complete(step, trace)

    def _complete(self, step: Step, trace: Trace) -> None:
        if self.logs.entries:
            self.logs.hand_over((trace.key, step.span.span_id), step.position)
        self.done += complete(step, trace, self._needs.kinds, self.now_ns)
        # A replay needs a run's steps only where something will be evaluated with them.
        is_shown = step.state == "returned" and step.kind not in ("chain", "span")
        if is_shown and trace.is_open():
            self.needed.hold(trace, step.position)
        trace.slim(step, keeps_raw=trace in self.unreturned.holders)

    def put(self, trace: Trace) -> None:
        trace.arrived_ns = self.now_ns
        if self._needs.outlines:
            self.changed[trace.key] = trace
        is_open = trace.waiting or trace.is_open()
        if not (is_open or self._needs.judges_runs()):
            self.needed.release(trace)  # its run is over, so it must not crowd out others
        if is_open or trace.outlined is not None or self.holds_records(trace):
            if trace.key not in self.open.entries:
                self.finished.remove(trace.key)
            self.open.put(trace.key, trace, "active", self.now_ns, trace.size)
        else:
            self.open.remove(trace.key)
            self.finished.put(trace.key, trace, "remembered", self.now_ns, trace.size)

    def expire(self) -> None:
        for waiting in self.waiting.take_expired(self.now_ns):
            self._give_up(waiting.key, waiting.item)
        for entry in self.open.take_expired(self.now_ns):
            if entry.state == "active":
                self._go_quiet(entry.item, entry.since_ns)
            else:
                self.close(entry.item)
        for _ in self.finished.take_expired(self.now_ns):
            pass
        for logs in self.logs.take_expired(self.now_ns):
            self.add(self.logs.give_up(logs))

    def _go_quiet(self, trace: Trace, since_ns: int) -> None:
        self._judge_runs(trace)
        self._judge_uncarried(trace, is_closing=self.now_ns - trace.arrived_ns >= self._overdue_ns)
        if trace.has_uncarried():
            self.open.put(trace.key, trace, "active", self.now_ns, trace.size)
        elif trace.is_open() or trace.outlined is not None or self._needs.judges_runs():
            self.open.put(trace.key, trace, "idle", since_ns, trace.size)
        else:
            self.needed.release(trace)
            self.finished.put(trace.key, trace, "remembered", since_ns, trace.size)

    def settle(self, trace: Trace) -> None:
        """Gives out the verdicts that a trace owes, and releases its records."""
        for step in trace.steps.values() if trace.waiting else ():
            if step in self.waiting.entries:
                self._give_up(step, trace)
        self._judge_runs(trace)
        self.needed.release(trace)

    def close(self, trace: Trace) -> None:
        """Takes an open trace out of the window, and gives out all that is left of it."""
        self.open.remove(trace.key)
        self.settle(trace)
        self._judge_uncarried(trace, is_closing=True)

    def _judge_runs(self, trace: Trace) -> None:
        if self.unreturned.release(trace):
            self.done += runs_of_trace(trace, self._needs.kinds)

    def _judge_uncarried(self, trace: Trace, *, is_closing: bool) -> None:
        for step, content in trace.take_uncarried(is_closing=is_closing):
            self.done.append(trace.supplement(step, content, self.now_ns))


def _completion_order(step: Step) -> tuple[int, bool, int]:
    """Some clocks count whole milliseconds. On a tie, documents come before calls and inner spans before outer."""
    return step.span.end_ns, step.kind != "retriever", -step.span.start_ns
