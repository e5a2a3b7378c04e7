"""For tests that need one of the optional packages."""

import os

import pytest

from rl_lessons.envs._extras import is_installed


def needs(*extras):
    """A mark that skips a test without these extras. In CI, it runs and fails."""
    missing = [extra for extra in extras if not is_installed(extra)]
    skips = bool(missing) and not os.environ.get("CI")
    return pytest.mark.skipif(skips, reason=f"needs the extras {missing}")
