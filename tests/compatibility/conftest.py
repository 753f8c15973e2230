import functools

import pytest


@pytest.fixture(scope="session")
def source_of(tmp_path_factory):
    """A release's files, as its commit has them. Tests only read them."""
    return functools.cache(lambda release: release.check_out(tmp_path_factory.mktemp(release.version)))
