"""The namespace's topics, and how long each keeps what it holds."""

import asyncio
import logging
from collections.abc import Iterable

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from mobtree_stream.errors import InputError, MobtreeError
from streams.kafka import Kafka

RETENTION_DAYS: dict[str, int | None] = {
    "checkins": 14,  # the counts audit reads a week of it again
    "visits": 7,
    "days": 30,  # or two periods, if that is longer: the gate reads a period of it again
    "periods": 30,
    "rejects": 14,
    "releases": None,
    "audits": None,
    "alerts": None,
    "ledger": None,
}
_DAY_MS = 86_400_000
_log = logging.getLogger(__name__)


async def ensure_topics(kafka: Kafka, topics: Iterable[str] = RETENTION_DAYS, period_days: int = 7) -> None:
    """Create those that are missing, and refuse any that cannot serve."""
    services = kafka.services
    topics = list(topics)
    partitions = dict.fromkeys(topics, 1) | {"checkins": services.partitions, "visits": services.shards}
    existing = set(await kafka.admin.list_topics())
    if missing := [topic for topic in topics if services.topic(topic) not in existing]:
        replicas = services.replication or min(3, len((await kafka.admin.describe_cluster())["brokers"]))
        wanted = [
            NewTopic(
                services.topic(topic), partitions[topic], replicas, topic_configs=_config(topic, period_days)
            )
            for topic in missing
        ]
        await _create(kafka, wanted)
    for topic in topics:
        found = await _partitions_once_known(kafka, topic)
        if topic != "checkins" and found != partitions[topic]:
            remedy = f"Set --shards {found}" if topic == "visits" else "Create it again"
            raise InputError(
                f"The topic {services.topic(topic)} has {found} partitions and needs {partitions[topic]}. "
                f"{remedy}, or use another --namespace."
            )
    configs = await read_configs(kafka, topics)
    if configs.get("checkins", {}).get("message.timestamp.type", "LogAppendTime") != "LogAppendTime":
        raise InputError(
            f"The topic {services.topic('checkins')} is stamped by producers, and mobtree needs the broker's "
            f"time. Run: kafka-configs.sh --bootstrap-server {services.kafka} --alter --topic "
            f"{services.topic('checkins')} --add-config message.timestamp.type=LogAppendTime"
        )
    for topic, config in configs.items():
        if "compact" in config.get("cleanup.policy", ""):
            raise InputError(
                f"The topic {services.topic(topic)} is compacted, which deletes messages that share a key. "
                "Set its cleanup.policy to delete."
            )
        if RETENTION_DAYS[topic] is None and config.get("retention.ms", "-1") != "-1":
            raise InputError(
                f"The topic {services.topic(topic)} must never expire. Set its retention.ms to -1."
            )
    kept_days = {topic: int(config.get("retention.ms", -1)) / _DAY_MS for topic, config in configs.items()}
    if 0 <= kept_days.get("days", -1) < period_days + 2:
        raise InputError(
            f"The gate reads a period's days again, and {services.topic('days')} keeps only {kept_days['days']:g} "
            f"days. Lower --period-days, or run: kafka-configs.sh --bootstrap-server {services.kafka} --alter "
            f"--topic {services.topic('days')} --add-config retention.ms={2 * period_days * _DAY_MS}"
        )
    if "days" in topics and 0 <= kept_days.get("checkins", -1) < (least := RETENTION_DAYS["checkins"] or 0):
        _log.warning(
            "%s keeps under %d days, so audits of counts may be not_assessed.",
            services.topic("checkins"),
            least,
        )


async def read_configs(kafka: Kafka, topics: Iterable[str]) -> dict[str, dict[str, str]]:
    """The topics' settings, as far as the broker lets us see them."""
    names = {kafka.services.topic(topic): topic for topic in topics}
    asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    configs = {}
    for response in await kafka.admin.describe_configs(asked):
        for error, _message, _kind, name, entries in response.resources:
            if error:
                _log.warning("Kafka does not show the settings of %s, so they are not checked.", name)
            else:
                configs[names[name]] = {entry[0]: entry[1] for entry in entries}
    return configs


def _config(topic: str, period_days: int) -> dict[str, str]:
    days = RETENTION_DAYS[topic]
    if days and topic in ("days", "periods"):
        days = max(days, 2 * period_days)
    # Kafka deletes whole segments, so they must be short for a retention to mean what it says.
    config = (
        {"retention.ms": str(days * _DAY_MS), "segment.ms": str(_DAY_MS)} if days else {"retention.ms": "-1"}
    )
    if topic == "checkins":
        config["message.timestamp.type"] = "LogAppendTime"
    if topic in ("periods", "releases"):
        config["max.message.bytes"] = str(8 * 2**20)
    return config


async def _create(kafka: Kafka, wanted: list[NewTopic]) -> None:
    response = await kafka.admin.create_topics(wanted)
    refused = {
        name: (detail and detail[0]) or for_code(code).message
        for name, code, *detail in response.topic_errors
        if code not in (0, TopicAlreadyExistsError.errno)
    }
    if refused:
        needed = "; ".join(
            f"{topic.name} with partitions={topic.num_partitions}, "
            + ", ".join(f"{key}={value}" for key, value in topic.topic_configs.items())
            for topic in wanted
            if topic.name in refused
        )
        raise MobtreeError(
            f"Kafka would not create topics: {refused[min(refused)].rstrip('.')}. Have these created: {needed}."
        )


async def _partitions_once_known(kafka: Kafka, topic: str) -> int:
    """Brokers hear of a new topic a moment after the controller has made it."""
    for _ in range(100):
        if found := await kafka.partitions(topic):
            return found
        await asyncio.sleep(0.1)
    raise MobtreeError(f"Kafka created {kafka.services.topic(topic)} but does not list it. Check its ACLs.")
