import os
import subprocess
import uuid

import pytest
from hypothesis import settings

from tests.live import ROOT, Live, read_env

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("MOBTREE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Real Kafka and Redis. If they cannot start, the tests that need them fail."""
    folder = tmp_path_factory.mktemp("services")
    subprocess.run([ROOT / "deploy" / "services", "up", folder], check=True)
    yield read_env(folder)
    subprocess.run([ROOT / "deploy" / "services", "down", folder], check=True)


@pytest.fixture
def live(servers, tmp_path):
    """A fresh namespace."""
    with Live(servers | {"MOBTREE_NAMESPACE": f"test-{uuid.uuid4().hex[:8]}"}, tmp_path) as namespace:
        yield namespace
