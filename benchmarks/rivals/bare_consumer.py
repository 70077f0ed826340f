"""The ceiling: librdkafka reads the topic, and Python only takes each value."""

import job
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

consumer = Consumer({"bootstrap.servers": job.KAFKA, "group.id": job.OUTPUT, "fetch.queue.backoff.ms": 10})
consumer.assign([TopicPartition(job.INPUT, partition, OFFSET_BEGINNING) for partition in range(4)])
job.tune_collector()
read = 0
while read < job.EVENTS:
    read += len([message.value() for message in consumer.consume(20_000, 0.1)])
