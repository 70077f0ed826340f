import polars as pl
import pytest

from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from tests.loading import load


@pytest.fixture(scope="session")
def town():
    return load([pl.concat(simulate(60, 15))], Settings(), b"secret")
