import functools

import pytest

from tests.compatibility import releases
from tests.compatibility.programs import Programs


@pytest.fixture(scope="session")
def source_of(tmp_path_factory):
    """A release's files, as its commit has them. Tests only read them."""
    return functools.cache(lambda release: release.check_out(tmp_path_factory.mktemp(release.version)))


@pytest.fixture(scope="session", params=releases.ALL, ids=str)
def old(request, source_of, tmp_path_factory):
    return Programs(source_of(request.param), tmp_path_factory.mktemp("programs"))
