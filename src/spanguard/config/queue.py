"""Settings of the queue."""

from pydantic import ByteSize, Field

from spanguard.config.section import Duration, Section


class QueueSettings(Section):
    max_size: ByteSize = Field(ByteSize(2 << 30), ge=64 << 10)  # as stored, which is compressed
    rejected_max_size: ByteSize = ByteSize(256 << 20)
    rejected_max_age: Duration = 3 * 86400.0
