import asyncio
import json

import pytest

from streams.operations import record_erasure
from tests.faults import harness
from tests.faults.feed import city
from tests.faults.servers import Servers
from tests.faults.trial import trial

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Servers that may be restarted, and a folder for the workers' logs."""
    folder = tmp_path_factory.mktemp("faults")
    with Servers(folder / "services") as servers:
        yield servers, folder


@pytest.fixture(scope="module")
def trials(own):
    """They mostly wait for sessions to time out, so they run side by side."""
    wanted = {
        "calm": harness.calm_run(*own),
        "woken": harness.wake_a_replaced_worker(*own),
        "killed": harness.kill_before_a_commit(*own),
        "without fence": harness.wake_a_replaced_worker(*own, without="fence"),
        "without offset": harness.kill_before_a_commit(*own, without="offset"),
        "erased meanwhile": erase_between_a_release_and_its_sending(*own),
    }

    async def all_at_once():
        return await asyncio.gather(*wanted.values())

    return dict(zip(wanted, asyncio.run(all_at_once()), strict=True))


async def erase_between_a_release_and_its_sending(servers, folder):
    async with trial(servers, folder) as run:
        (victim,) = run.fleet.members
        await harness.spring(run, victim, "SIGKILL send monitor", 0.8)
        async with run.namespace() as namespace:
            secret = servers.env["MOBTREE_SECRET"].encode()
            for user in sorted({event["user"] for event in city()})[:50]:
                await record_erasure(namespace, secret, str(user))
        run.fleet.start()
        await run.finish()
    return run


def test_the_calm_run_has_something_to_lose(trials):
    results, timeless = trials["calm"].results, sum(not event["time"] for event in city())
    assert results["events"]["received"] == len(city())
    assert (results["events"]["rejected"], results["events"]["late"]) == (timeless, 0)
    assert len(results["releases"]) == 2
    assert len(results["days"]) > 3000


def test_seeded_faults_change_nothing(own, trials):
    for run in asyncio.run(harness.round_of(*own, [0, 1], 15)):
        assert run.differences(trials["calm"]) == []


def test_a_replaced_worker_neither_sends_nor_writes_when_it_wakes(trials):
    assert trials["woken"].differences(trials["calm"]) == []
    assert trials["woken"].faults["frames_sent_on_waking"] == 0


def test_output_that_a_kill_repeats_is_not_counted_twice(trials):
    assert trials["killed"].differences(trials["calm"]) == []


@pytest.mark.parametrize("name", ["without fence", "without offset"])
def test_the_harness_fails_without_a_safeguard(trials, name):
    assert trials[name].differences(trials["calm"])


def test_a_release_that_may_have_gone_out_is_never_made_again(trials):
    calm, erased = (
        sorted(map(json.loads, trials[name].results["releases"]), key=lambda release: release["start"])
        for name in ("calm", "erased meanwhile")
    )
    assert erased[0] == calm[0]
    assert erased[1:] != calm[1:]


def test_every_role_gives_up_on_a_kafka_that_stays_away(own):
    servers, folder = own

    async def outlast():
        async with trial(
            servers, folder, layout=[["intake"], ["encode", "tree", "monitor"]], outage_seconds=3
        ) as run:
            for member in run.fleet.members:
                member.struck = True
            await asyncio.to_thread(servers.kill, "kafka")
            return [(each.process.wait(120), each.log.read_text()) for each in run.fleet.members]

    for code, log in asyncio.run(outlast()):
        assert code == 1
        assert "Error: Kafka does not answer" in log
