import functools

import pytest
from nbgrader import api

_alembic_version = functools.cache(api.get_alembic_version)


@pytest.fixture(scope="module", autouse=True)
def _one_call_of_alembic():
    """nbgrader starts it for every gradebook, which would take most of these tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "get_alembic_version", _alembic_version)
        yield
