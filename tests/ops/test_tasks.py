"""The settings are judged here without opening any socket."""

import pytest

from mobtree_stream.errors import InputError
from streams.ops.tasks import ops_tasks
from streams.services import Services


def test_all_is_off_by_default():
    assert ops_tasks(Services()) == []


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example", "127.0.0.1.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    with pytest.raises(InputError, match="needs a token"):
        ops_tasks(Services(port=0, host=host))
    monkeypatch.setenv("MOBTREE_OPS_TOKEN", "short")
    with pytest.raises(InputError, match="could be guessed"):
        ops_tasks(Services(port=0, host=host))
    monkeypatch.setenv("MOBTREE_OPS_TOKEN", "long-enough-for-a-test")
    assert len(ops_tasks(Services(port=0, host=host))) == 1


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_none(host):
    assert len(ops_tasks(Services(port=0, host=host))) == 1


@pytest.mark.parametrize(
    "url", ["a.example/key", "ftp://a.example/key", "http:///key", "http://a.example:x/key"]
)
@pytest.mark.parametrize("name", ["webhook", "alertmanager"])
def test_a_bad_url_is_refused_and_not_quoted(name, url):
    with pytest.raises(InputError, match=f"--{name} must be a URL") as refusal:
        ops_tasks(Services(**{name: url}))
    assert "key" not in str(refusal.value)


def test_two_logins_for_one_receiver_are_refused(monkeypatch):
    monkeypatch.setenv("MOBTREE_WEBHOOK_TOKEN", "key")
    with pytest.raises(InputError, match="Keep one"):
        ops_tasks(Services(webhook="http://ann:word@a.example/"))


def test_each_alertmanager_has_a_sender():
    assert len(ops_tasks(Services(alertmanager="http://a.example, http://b.example"))) == 2
