import pytest

from tests.ops.tools import browser


@pytest.fixture(scope="package")
def page():
    with browser() as driver:
        yield driver
