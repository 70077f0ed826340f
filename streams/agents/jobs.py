"""The monitor's heavy work. It runs in a child process, and reads what it needs from Kafka again."""

from dataclasses import dataclass, field

import numpy as np

from mobtree_stream.arrays import join_records
from mobtree_stream.audit.advice import advise
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.result import Advice, Audit, not_assessed
from mobtree_stream.checkins.records import INDEX_BITS, SIGHTING, Sightings
from mobtree_stream.dates import DateRange
from mobtree_stream.days.days import Days
from mobtree_stream.days.deliveries import Deliveries
from mobtree_stream.days.frames import DayFrame
from mobtree_stream.erasures import Erasure, erased
from mobtree_stream.intake import Intake
from mobtree_stream.packing import unpack
from mobtree_stream.release import gate
from mobtree_stream.release.release import Release
from mobtree_stream.settings import Settings
from mobtree_stream.timing.partition import Span
from streams.agents.intake import messages_of
from streams.agents.tree import Finished
from streams.kafka import RetentionError, connect
from streams.services import Services


@dataclass(frozen=True)
class Job:
    settings: Settings
    services: Services
    secret: bytes = field(repr=False)
    erasures: list[Erasure]


async def release_period(
    job: Job, finished: Finished, previous: Release | None
) -> tuple[Release | None, Audit]:
    period, deliveries = finished.period, Deliveries()
    parts = [Days.empty(job.settings.slots, job.settings.max_rank)]
    try:
        async with connect(job.services) as kafka:
            async for _, records in kafka.read(
                "days", {0: range(finished.first_offset, finished.end_offset)}
            ):
                days = Days.join([deliveries.admit(unpack(record.value, DayFrame)) for record in records])
                within = (period.dates.start <= days.date) & (days.date <= period.dates.end)
                parts.append(days[within & days.warm & ~erased(job.erasures, days.user, days.date)])
    except RetentionError as error:
        return None, not_assessed("release", period.dates, str(error))
    return gate.release_period(
        period.tree, Days.join(parts).in_order(), period.dates, period.settings(job.settings), previous
    )


async def audit_window(job: Job, window: DateRange, spans: dict[int, dict[int, Span]]) -> Audit:
    try:
        return audit_counts(await _sightings(job, window, spans), window, job.settings)
    except RetentionError as error:
        return not_assessed("counts", window, str(error))


async def advise_window(job: Job, window: DateRange, spans: dict[int, dict[int, Span]]) -> list[Advice]:
    """The slot length is fixed for a namespace, so a worker could not follow advice to change it."""
    return advise(await _sightings(job, window, spans), window, job.settings, keep_slots=True)


async def _sightings(job: Job, window: DateRange, spans: dict[int, dict[int, Span]]) -> Sightings:
    """An event that lies past its date's span came late, and is left out as it was live."""
    # By partition: (dates of the window + 1,), the last for all other dates.
    last_position: dict[int, np.ndarray] = {}
    ranges: dict[int, range] = {}
    for date, partitions in spans.items():
        for partition, (first, last) in partitions.items():
            last_position.setdefault(partition, np.full(len(window) + 1, -1))[date - window.start] = last
            start, stop = first >> INDEX_BITS, (last >> INDEX_BITS) + 1
            known = ranges.get(partition, range(start, stop))
            ranges[partition] = range(min(known.start, start), max(known.stop, stop))

    intake, parts = Intake(job.settings, job.secret), [np.empty(0, SIGHTING)]
    async with connect(job.services) as kafka:
        async for partition, records in kafka.read("checkins", ranges):
            checked = intake.check(messages_of(partition, records))
            visits = checked.visits
            last = last_position[partition][(visits["date"] - window.start).clip(-1, len(window))]
            wanted = (visits["position"] <= last) & ~erased(job.erasures, visits["user"], visits["date"])
            parts.append(checked.sightings(wanted))
    return join_records(parts)
