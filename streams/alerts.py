"""The alert that the running system raises of itself, beside those of audits."""

import logging

import msgspec

from streams.kafka import Output

_log = logging.getLogger(__name__)


class GapAlert(msgspec.Struct, kw_only=True):
    """Retention deleted messages before they were read. They cannot come back, so it never resolves."""

    version: int = 1
    id: str
    state: str = "firing"
    kind: str = "gap"
    message: str
    topic: str
    partition: int
    missed: int


def gap_alert(topic: str, partition: int, missed: range) -> Output:
    message = (
        f"Retention deleted {len(missed):,} messages of {topic}, partition {partition}, before they were read; "
        "raise the topic's retention, or keep a worker running."
    )
    _log.error(message)
    alert = GapAlert(
        id=f"gap:{topic}:{partition}:{missed.start}",
        message=message,
        topic=topic,
        partition=partition,
        missed=len(missed),
    )
    return Output("alerts", 0, msgspec.json.encode(alert))
