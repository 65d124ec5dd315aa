from contextlib import closing

import pytest

from ridgeprobe_store.migrations import open_database


@pytest.fixture(params=["sqlite", "postgresql"])
def new_url(request, tmp_path_factory):
    """Make the URL of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return lambda: f"sqlite:///{tmp_path_factory.mktemp('store')}/ridgeprobe.db"
    return request.getfixturevalue("postgres").new_database


@pytest.fixture
def database(new_url):
    with closing(open_database(new_url())) as opened:
        yield opened
