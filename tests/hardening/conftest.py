import pytest

from tests.faults.servers import Servers


@pytest.fixture
def own_redis(live, tmp_path):
    """Gives `live` a Redis to itself, which a test may reconfigure, empty or stop."""
    with Servers(tmp_path / "redis", "redis") as servers:
        live.set(redis=servers.env["MOBTREE_REDIS"])
        yield servers
