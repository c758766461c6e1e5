"""Tries each outside thing that a config names."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ByteSize

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.config.transport import ExporterSettings
from spanguard.evaluators.base import Environment, Skip
from spanguard.evaluators.judge.client import JudgeError, shared_judge
from spanguard.guards.policy_set import PolicySet
from spanguard.masking.masker import mask_text
from spanguard.otlp.senders import open_sender
from spanguard.queue.base import QueueUnavailableError
from spanguard.service.delivery.answers import TAKEN, UNREACHABLE, handling_of, may_lack_signal
from spanguard.service.delivery.destination import cause_of
from spanguard.service.queues import open_queue
from spanguard.service.startup import check_transport

_TIMEOUT_SECONDS = 10.0


class Diagnosis(NamedTuple):
    state: Literal["ok", "note", "FAILED"]
    subject: str
    detail: str


def diagnose(settings: Settings) -> Iterator[Diagnosis]:
    check_transport(settings)
    yield _folder(f"data folder {settings.data_dir}", settings.data_dir, settings.queue.max_size)
    if settings.queue.kafka:
        yield _kafka(settings)
    if not settings.exporters:
        yield Diagnosis("note", "destinations", "none is configured, so telemetry would not be forwarded")
    for name, exporter in settings.exporters.items():
        subject = f"destination {name} ({exporter.place})"
        if exporter.file:
            yield _folder(subject, exporter.file.parent, exporter.max_file_size)
        else:
            yield from _destination(subject, exporter)
    for name in settings.judges:
        yield _judge(name, settings)
    for name in settings.policies:
        yield _policy(name, settings)


def _folder(subject: str, folder: Path, cap: ByteSize) -> Diagnosis:
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Diagnosis("FAILED", subject, f"{existing} is not a folder that this user can write to")
    free = ByteSize(shutil.disk_usage(existing).free)
    detail = f"{free.human_readable()} free, for a cap of {cap.human_readable()}"
    return Diagnosis("ok" if free >= cap else "note", subject, detail)


def _kafka(settings: Settings) -> Diagnosis:
    try:
        open_queue(settings, needs_brokers=True)
    except (QueueUnavailableError, UsageError) as error:
        return Diagnosis("FAILED", "queue", str(error))
    return Diagnosis("ok", "queue", "the brokers answer, and the topics are in place")


def _destination(subject: str, exporter: ExporterSettings) -> Iterator[Diagnosis]:
    sender = open_sender(exporter.model_copy(update={"timeout": min(exporter.timeout, _TIMEOUT_SECONDS)}))
    headers = {name: value.get_secret_value() for name, value in exporter.headers.items()}
    for signal in exporter.signals:
        started = time.monotonic()
        answer = sender.send(signal, [b""], headers)
        handling, cause = handling_of(answer), cause_of(answer, exporter)
        if handling == TAKEN:
            yield Diagnosis("ok", subject, f"takes {signal} ({(time.monotonic() - started) * 1000:.0f} ms)")
        elif may_lack_signal(handling, signal):
            yield Diagnosis("note", subject, f"does not take {signal} ({cause}); leave them out of its `signals`")
        else:
            yield Diagnosis("FAILED", subject, f"{signal}: {cause}")
            if handling == UNREACHABLE:
                return


def _judge(name: str, settings: Settings) -> Diagnosis:
    subject = f"judge {name} ({settings.judges[name].model})"
    try:
        shared_judge(Environment(judges=settings.judges), name).probe()
    except (JudgeError, Skip, UsageError) as error:
        return Diagnosis("FAILED", subject, mask_text(str(error)))
    return Diagnosis("ok", subject, "gives a readable answer")


def _policy(name: str, settings: Settings) -> Diagnosis:
    try:
        PolicySet(settings.model_copy(update={"policies": {name: settings.policies[name]}})).close()
    except UsageError as error:
        return Diagnosis("FAILED", f"policy {name}", str(error))
    return Diagnosis("ok", f"policy {name}", "its guards and their models load")
