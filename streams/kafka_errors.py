"""Turns the errors of Kafka's clients into one line that names the setting."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka.errors import (
    AuthenticationFailedError,
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    SaslAuthenticationFailed,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    UnsupportedSaslMechanismError,
)

from mobtree_stream.errors import MobtreeError
from streams.services import OutageError, Services


@contextmanager
def explained(services: Services) -> Iterator[None]:
    try:
        yield
    except TopicAuthorizationFailedError as error:
        raise MobtreeError(f"Kafka denies access: {error}. Check the ACLs of --kafka-user.") from error
    except UnknownTopicOrPartitionError as error:  # a broker that is starting says so too
        raise OutageError(
            f"Kafka at {services.kafka} does not know a topic of {services.namespace}. Check that none was deleted."
        ) from error
    except (KafkaError, TimeoutError) as error:
        # aiokafka raises the bare class when no broker gives it metadata.
        passing = type(error) is KafkaError or isinstance(
            error, KafkaConnectionError | KafkaTimeoutError | TimeoutError
        )
        if not (passing or getattr(error, "retriable", False)):
            raise MobtreeError(f"Kafka at {services.kafka} refused a request: {error}") from error
        raise OutageError(
            f"Kafka does not answer at {services.kafka}. Start it, or set --kafka (MOBTREE_KAFKA) "
            "and, if it uses TLS or SASL, --kafka-protocol."
        ) from error


@contextmanager
def cause_of_refusal(services: Services) -> Iterator[None]:
    """aiokafka logs why a first connection failed, and raises an error that does not say."""
    causes: list[object] = []

    def note(record: logging.LogRecord) -> bool:
        causes.extend(record.args or ())
        return False

    logger = logging.getLogger("aiokafka")
    level, logins = (
        logger.level,
        (AuthenticationFailedError, SaslAuthenticationFailed, UnsupportedSaslMechanismError),
    )
    handler, propagate = logging.Handler(), logger.propagate
    handler.addFilter(note)
    logger.addHandler(handler)
    logger.propagate = False
    logger.setLevel(logging.ERROR)
    try:
        yield
    except KafkaConnectionError as error:
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            raise MobtreeError(
                f"Kafka's certificate at {services.kafka} is not trusted. Set --kafka-ca-file."
            ) from error
        if any(isinstance(cause, logins) for cause in causes):
            raise MobtreeError(
                f"Kafka at {services.kafka} refused the login. Check --kafka-user, MOBTREE_KAFKA_PASSWORD "
                "and --kafka-mechanism."
            ) from error
        raise
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)
        logger.propagate = propagate
