import polars as pl
import pytest

from mobtree_stream.checkins.files import load
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate


@pytest.fixture(scope="session")
def town():
    return load([pl.concat(simulate(60, 15))], Settings(), b"secret")
