"""Servers as a provider runs them: TLS, logins, and no right to CONFIG, INFO or new topics."""

import datetime
import ipaddress
import json
import socket
import uuid

import pytest
from aiokafka.protocol.admin import CreateAclsRequest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from streams.topics import ensure_topics
from tests.faults.servers import Servers
from tests.hardening.helpers import on, stop
from tests.live import Live

KAFKA_PASSWORD, REDIS_PASSWORD = "kafka-pass-5d1e", "redis-pass-77ab"
SECURE_KAFKA = """\
listeners=PLAINTEXT://127.0.0.1:{kafka},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{tls}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
required user_mobtree="{password}";
ssl.keystore.type=PEM
ssl.keystore.location=both.pem
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
"""


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    public = (
        builder.add_extension(address, False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(public)
    (folder / "both.pem").write_bytes(private + public)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    """The administrator's way in, and the settings that a customer is given."""
    folder, kafka_port = tmp_path_factory.mktemp("secure"), free_port()
    write_certificate(folder)
    with Servers(folder, "redis") as servers:
        ports = json.loads((folder / "ports.json").read_text())
        (folder / "extra.properties").write_text(
            SECURE_KAFKA.format(**ports, tls=kafka_port, password=KAFKA_PASSWORD)
        )
        servers.control("up", "kafka")
        tls = {"cert-file": folder / "both.pem", "key-file": folder / "both.pem", "auth-clients": "no"}
        for name, value in (tls | {"port": (redis_port := free_port())}).items():
            servers.redis.config_set(f"tls-{name}", str(value))
        servers.redis.execute_command(f"ACL SETUSER mobtree on >{REDIS_PASSWORD} ~shop-* +@all -@dangerous")
        yield (
            servers.env,
            {
                "kafka": f"127.0.0.1:{kafka_port}",
                "kafka_protocol": "SASL_SSL",
                "kafka_user": "mobtree",
                "kafka_password": KAFKA_PASSWORD,
                "kafka_ca_file": folder / "ca.pem",
                "redis": f"rediss://mobtree@127.0.0.1:{redis_port}",
                "redis_password": REDIS_PASSWORD,
                "redis_ca_file": folder / "ca.pem",
            },
        )


@pytest.fixture
def accounts(provider, tmp_path):
    env = provider[0] | {"MOBTREE_NAMESPACE": f"shop-{uuid.uuid4().hex[:8]}", "MOBTREE_SHARDS": "2"}
    with Live(env, tmp_path) as admin, Live(env, tmp_path) as customer:
        customer.set(**provider[1])
        yield admin, customer


async def allow_reading_and_writing(kafka):
    topic, group, prefixed, read, write, allow = 2, 3, 4, 3, 4, 3  # Kafka's codes
    for kind, operation in ((topic, read), (topic, write), (group, read)):
        request = CreateAclsRequest(
            kind, kafka.services.namespace, prefixed, "User:mobtree", "*", operation, allow
        )
        await kafka.admin._send_request(request)


def test_every_command_works_and_shows_no_credential(accounts):
    admin, customer = accounts
    admin.with_kafka(allow_reading_and_writing)
    said = [customer.run("worker", code=1).stderr]
    assert ".checkins with partitions=4, retention.ms=1209600000" in said[0]
    assert ".ledger with partitions=1, retention.ms=-1" in said[0]

    admin.with_kafka(ensure_topics)
    worker = customer.worker()
    (customer.folder / "in.jsonl").write_text("\n".join(map(json.dumps, on(4) + on(5))))
    commands = ("publish in.jsonl", "flush", "status", "tail days", "replay --out out", "forget 1")
    done = {command: customer.run(*command.split()) for command in commands}
    assert len(done["tail days"].stdout.splitlines()) == 6
    assert [audit["failed"] for audit in admin.tail("audits")] == [False, False]
    stop(worker)
    admin.redis.flushall()
    assert customer.json("rebuild")["events"]["received"] == 6

    said += [worker.log.read_text(), *(each.stdout + each.stderr for each in done.values())]
    for credential in (KAFKA_PASSWORD, REDIS_PASSWORD, customer.env["MOBTREE_SECRET"]):
        assert credential not in "".join(said)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ({"kafka_password": "not-the-word"}, "refused the login. Check --kafka-user, MOBTREE_KAFKA_PASSWORD"),
        ({"kafka_mechanism": "SCRAM-SHA-256"}, "--kafka-mechanism"),
        ({"kafka_ca_file": ""}, "is not trusted. Set --kafka-ca-file"),
        ({"kafka_protocol": "PLAINTEXT"}, "--kafka-protocol"),
        ({"redis_password": "not-the-word"}, "refused the login. Check MOBTREE_REDIS_PASSWORD"),
        ({"redis_ca_file": ""}, "is not trusted. Set --redis-ca-file"),
    ],
)
def test_a_wrong_login_is_one_clear_line(accounts, wrong, told):
    _, customer = accounts
    customer.set(**wrong)
    (line,) = customer.run("status", code=1).stderr.splitlines()
    assert told in line
    assert "not-the-word" not in line


def test_a_password_in_the_url_is_not_shown(accounts):
    _, customer = accounts
    customer.set(redis=customer.env["MOBTREE_REDIS"].replace("@", ":not-the-word@"), redis_password="")
    said = customer.run("status", code=1).stderr
    assert "refused the login" in said
    assert "not-the-word" not in said
