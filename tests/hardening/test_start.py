"""What a worker checks before it touches anything."""

import msgspec
import pytest
from aiokafka.admin import NewTopic

from mobtree_stream.errors import InputError, MobtreeError
from tests.hardening.helpers import expire, join, last_words, on

NEWER = msgspec.msgpack.encode([2, {"anything": "else"}])


def test_what_is_fixed_for_a_namespace_is_named_when_it_differs(live):
    join(live)
    with pytest.raises(InputError, match=r"secret is not the one.*Restore MOBTREE_SECRET"):
        join(live, secret=b"another")
    with pytest.raises(InputError, match=r"--slot-minutes is 60 but was 30.*--timezone is UTC but was unset"):
        join(live, slot_minutes=60, timezone="UTC")
    join(live, k=20, max_leaves=8, resolution=6)
    assert "--max-rank is 5 but was 4" in live.run("worker", "--max-rank", 5, code=2).stderr
    live.set(shards=8)
    with pytest.raises(InputError, match="Set --shards 16"):
        join(live)


def test_a_redis_that_may_evict_is_refused(live, own_redis):
    own_redis.redis.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(InputError, match=r"allkeys-lru\. Set it to noeviction"):
        join(live)
    assert own_redis.redis.dbsize() == 0


@pytest.mark.parametrize(
    ("topic", "config", "remedy"),
    [
        ("checkins", {}, "--add-config message.timestamp.type=LogAppendTime"),
        ("checkins", {"message.timestamp.type": "LogAppendTime", "cleanup.policy": "compact"}, "to delete"),
        ("releases", {"retention.ms": "1000000"}, "retention.ms to -1"),
    ],
)
def test_a_topic_that_would_lose_data_is_refused(live, topic, config, remedy):
    made = NewTopic(live.services.topic(topic), 1, 1, topic_configs=config)
    live.with_kafka(lambda kafka: kafka.admin.create_topics([made]))
    with pytest.raises(InputError, match=remedy):
        join(live)


def test_state_of_a_newer_format_is_refused_and_left_alone(live):
    join(live)
    shard = f"{live.services.namespace}:encode:3"
    live.redis.hset(shard, "state", NEWER)
    assert "format 2, and this mobtree reads format 1. Upgrade" in last_words(live.worker(), 1)
    assert live.redis.hget(shard, "state") == NEWER
    live.redis.set(f"{live.services.namespace}:namespace", NEWER)
    with pytest.raises(MobtreeError, match="Upgrade mobtree"):
        join(live)


def test_retention_is_a_gap_only_if_it_took_messages_since_the_namespace_began(live):
    live.set(audit_every_days=0)
    live.send(on(1, range(10)))
    expire(live, "checkins", 0, 2)
    join(live)
    expire(live, "checkins", 0, 7)
    live.worker()
    assert live.caught_up()["events"]["received"] == 3
    (alert,) = live.tail("alerts")
    assert (alert["kind"], alert["partition"], alert["missed"]) == ("gap", 0, 5)
    assert "deleted 5 messages" in alert["message"]
    assert live.json("status")["alerts"] == [alert]
    assert f"FIRING {alert['id']}" in live.run("status").stdout


def test_another_input_topic_and_a_period_that_outlasts_the_days_topic_are_refused(live):
    join(live)
    for command in ("worker", "flush"):
        other = live.services.topic("other")
        assert f"--input-topic is {other} but was" in live.run(command, "--input-topic", other, code=2).stderr
    assert "--add-config retention.ms=" in live.run("worker", "--period-days", 90, code=2).stderr


def test_nothing_is_published_beside_the_topic_that_the_namespace_reads(live):
    live.worker("--input-topic", other := live.services.topic("other"))
    live.run("flush", "--input-topic", other)
    live.run("simulate", "--users", 3, "--days", 1, "--out", "city.csv")
    for command in (["publish", "city.csv"], ["replay", "--out", "out"]):
        assert f"--input-topic is unset but was {other}" in live.run(*command, code=2).stderr


@pytest.mark.parametrize(
    ("fields", "told"), [("usr=x", "FIELD=NAME"), ("user=id,place=id", "two fields one name")]
)
def test_bad_field_names_are_refused_before_any_event_comes(live, fields, told):
    assert told in live.run("worker", "--fields", fields, code=2).stderr
