"""Dropping content and masking, inside a worker process."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spanguard.config.masking import MaskSettings
from spanguard.config.transport import ExporterSettings
from spanguard.masking.content import ContentDropper
from spanguard.masking.export import RequestMasker
from spanguard.masking.masker import types_to_mask
from spanguard.otlp.compression import unpack
from spanguard.otlp.record import Record

_LEAST_SCORE = 0.5  # masking a word too many costs less than missing a name


def request_masker(mask: MaskSettings, key: bytes, base_dir: Path) -> RequestMasker:
    """Raises UsageError for an unknown entity, or a model that cannot be used."""
    names = None
    if mask.model:
        from spanguard.evaluators.base import Environment
        from spanguard.evaluators.local.entities import NameFinder

        names = NameFinder(Environment(base_dir=base_dir), mask.model, types_to_mask(mask), _LEAST_SCORE)
    return RequestMasker(mask, key, names)


class MaskWorker:
    """Each destination's masker and content dropper."""

    def __init__(self, exporters: Mapping[str, ExporterSettings], key: bytes, base_dir: Path) -> None:
        self._maskers = {
            name: request_masker(each.mask, key, base_dir) for name, each in exporters.items() if each.mask
        }
        self._droppers = {
            name: ContentDropper(each.mask.keep_attributes if each.mask else ())
            for name, each in exporters.items()
            if each.content == "drop"
        }

    def mask(self, destination: str, records: Sequence[Record]) -> list[Record]:
        return [self._masked(destination, record) for record in records]

    def _masked(self, destination: str, record: Record) -> Record:
        left = body = unpack(record.packed)
        if dropper := self._droppers.get(destination):
            left = dropper.drop(record.signal, left, record.tenant)
        if masker := self._maskers.get(destination):
            left = masker.mask(record.signal, left, record.tenant)
        return record if left == body else record.with_body(left, record.items)
