from contextlib import nullcontext

import pytest

from rl_lessons.blocks._fast.kernels import switched_off


@pytest.fixture(autouse=True, scope="module", params=["compiled", "torch"])
def _either_path(request):
    """Every test runs with the compiled loops, and again with the code that a GPU runs."""
    with switched_off() if request.param == "torch" else nullcontext():
        yield
