"""Where Kafka and Redis are, and how this namespace is laid out on them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.settings import check_fields, setting

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_BROKER = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class OutageError(MobtreeError):
    """Kafka or Redis does not answer. It may pass."""


@dataclass(frozen=True, kw_only=True, repr=False)  # a Redis URL may hold a password
class Services:
    namespace: str = setting("mobtree", "services", "Prefix of the topics and keys.")
    kafka: str = setting("127.0.0.1:9092", "services", "Kafka's host:port; several with commas.")
    redis: str = setting("redis://127.0.0.1:6379", "services", "Redis's URL; rediss:// for TLS.")
    input_topic: str | None = setting(None, "services", "Topic of check-ins.  [default: NAMESPACE.checkins]")
    partitions: int = setting(4, "services", "Partitions of a new input topic.", within=(1, 4096))
    shards: int = setting(16, "services", "Shards of users; fixed for a namespace.", within=(1, 1024))
    replication: int | None = setting(
        None, "services", "Replicas of new topics.  [default: the brokers, up to 3]", within=(1, 9)
    )
    kafka_protocol: str = setting(
        "PLAINTEXT",
        "services",
        "Kafka's security.",
        choices=("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    )
    kafka_mechanism: str = setting(
        "PLAIN", "services", "SASL mechanism.", choices=("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
    )
    kafka_user: str | None = setting(None, "services", "SASL user; the password is MOBTREE_KAFKA_PASSWORD.")
    kafka_ca_file: str | None = setting(None, "services", "PEM file of the authorities that sign for Kafka.")
    kafka_cert_file: str | None = setting(None, "services", "PEM file of this client's certificate and key.")
    redis_ca_file: str | None = setting(None, "services", "PEM file of the authorities that sign for Redis.")

    secret_file: str | None = setting(
        None, "secret", "File that holds the secret, in place of MOBTREE_SECRET."
    )

    audit_minutes: float = setting(60.0, "worker", "Time limit of one audit.", within=(0.001, 1440))
    audit_memory_mb: int = setting(6144, "worker", "Memory limit of one audit.", within=(1, 2**22))
    outage_seconds: float = setting(
        120.0, "worker", "How long a worker waits for Kafka or Redis before it exits.", within=(1, 86_400)
    )
    log_format: str = setting("text", "worker", "Form of the log's lines.", choices=("text", "json"))

    port: int | None = setting(
        None, "ops", "Port of the ops server; 0 takes a free one.  [default: no server]", within=(0, 65_535)
    )
    host: str = setting("127.0.0.1", "ops", "Its address. Any but loopback needs MOBTREE_OPS_TOKEN.")
    webhook: str | None = setting(None, "ops", "URL that is sent each alert as JSON.")
    alertmanager: str | None = setting(None, "ops", "Alertmanager's URL; several with commas.")

    def __post_init__(self) -> None:
        check_fields(self)
        for option, name in (("--namespace", self.namespace), ("--input-topic", self.input_topic)):
            if name is not None and not _TOPIC_NAME.fullmatch(name):
                raise InputError(
                    f"{option} {name!r} cannot name a Kafka topic. Use letters, digits and . _ -"
                )
        if not all(_BROKER.fullmatch(broker) for broker in self.brokers):
            raise InputError(
                "--kafka (MOBTREE_KAFKA) must be host:port, or several of them with commas between."
            )

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka.split(",")]

    @property
    def other_input(self) -> str | None:
        """The input topic, unless it is the namespace's own."""
        return None if self.input_topic == f"{self.namespace}.checkins" else self.input_topic

    def topic(self, name: str) -> str:
        return self.input_topic if name == "checkins" and self.input_topic else f"{self.namespace}.{name}"

    def secret(self) -> bytes | None:
        secret = credential("SECRET", self.secret_file)
        return secret.encode(errors="surrogateescape") if secret else None

    def secret_or_seed(self, seed: int) -> bytes:
        from mobtree_stream.checkins.pseudonyms import secret_from_seed  # slow to import

        return self.secret() or secret_from_seed(seed)

    def required_secret(self) -> bytes:
        if secret := self.secret():
            return secret
        raise InputError(
            "The secret is not set. Put it in MOBTREE_SECRET, or in the file that --secret-file names. "
            "For a new namespace, `openssl rand -hex 32` makes one."
        )


def credential(name: str, file: str | None = None) -> str | None:
    """From a file, MOBTREE_<name>_FILE or MOBTREE_<name>. Never a flag, which other users could see."""
    file = file or os.environ.get(f"MOBTREE_{name}_FILE")
    if not file:
        return os.environ.get(f"MOBTREE_{name}", "").strip() or None
    try:
        value = Path(file).read_text(encoding="utf-8", errors="surrogateescape").strip()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. It should hold MOBTREE_{name}.") from None
    if not value:
        raise InputError(f"{file} is empty. It should hold MOBTREE_{name}.")
    return value
