"""The oldest Gymnasium that the package allows is not the one that the tests run on."""

import runpy

import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_vector_environments_load_where_their_classes_are_not_generic(monkeypatch):
    for kind in (AsyncVectorEnv, SyncVectorEnv):  # as they are before Gymnasium 1.4
        monkeypatch.setattr(kind, "__class_getitem__", None, raising=False)
    assert "_Vector" in runpy.run_module("rl_lessons.envs._vector")
