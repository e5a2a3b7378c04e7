"""A fingerprint changes with all that could change a result, and with nothing else."""

import functools
import importlib
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import pytest

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson24
from rl_lessons.course.catalogue import exercises
from rl_lessons.experiments._libraries import known_as
from rl_lessons.experiments.fingerprints import UNKNOWN, fingerprint
from rl_lessons.experiments.plans import make_plan

FIXTURES = Path(__file__).parents[1] / "fixtures"
IMPORTS = """
import collections, dataclasses, enum, functools, logging, os, types
import gymnasium as gym, numpy as np, torch, rl_lessons as rl
"""


def of(code):
    """Of what `code` calls `f`, run as a notebook's cell is."""
    exec(IMPORTS + textwrap.dedent(code), scope := {"__name__": "__main__"})
    text = fingerprint(scope["f"])
    assert UNKNOWN not in text
    return text


# In each, N is 1 or 2.
READS = {
    "constant": "def f(x): return N * x",
    "global": "G = N\ndef f(x): return G * x",
    "helper": "def h(x): return N * x\ndef f(x): return h(x)",
    "helper's global": "G = N\ndef h(x): return G\ndef f(x): return [h(y) for y in x]",
    "recursion": "def h(x): return f(x - N)\ndef f(x): return h(x)",
    "closure": "f = (lambda n: lambda x: n * x)(N)",
    "default": "def f(x, *, n=N): return n * x",
    "keyword": "def f(x): return x.sum(**{'kN': 0}) + dict(kN=0)",
    "keyword's name": "def f(x): return dict(kN=x)",
    "partial": "f = functools.partial(rl.gae, lam=N / 2)",
    "attribute of a function": "def f(x): return f.n\nf.n = N",
    "dict": "C = {'a': {'b': [N]}}\ndef f(x): return C['a']",
    "set": "C = {'a', 'b', N}\ndef f(x): return x in C",
    "namespace": "C = types.SimpleNamespace(n=N)\ndef f(x): return C.n",
    "dataclass": "@dataclasses.dataclass\nclass C: n: int\nc = C(N)\ndef f(x): return c.n",
    "named tuple": "c = collections.namedtuple('C', 'n')(N)\ndef f(x): return c.n",
    "enum": "class E(enum.Enum): A = N\ndef f(x): return E.A.value",
    "slots": "class C: __slots__ = ['n']\nc = C()\nc.n = N\ndef f(x): return c.n",
    "class attribute": "class C: n = N\ndef f(x): return C.n",
    "base's method": "class B:\n def m(s): return N\nclass C(B): pass\nf = C().m",
    "property": "class C:\n n = property(lambda s: N)\nc = C()\ndef f(x): return c.n",
    "callable object": "class C:\n def __call__(s): return s.n\nf = C()\nf.n = N",
    "middle of an array": "A = np.zeros(9999)\nA[5000] = N\ndef f(x): return A",
    "bfloat16": "A = torch.tensor(N).bfloat16()\ndef f(x): return A",
    "network": "m = torch.nn.Linear(1, 1, False)\nm.weight.data.fill_(N)\ndef f(x): return m(x)",
    "numpy's generator": "g = np.random.default_rng(N)\ndef f(x): return g.random()",
    "torch's generator": "g = torch.Generator().manual_seed(N)\ndef f(x): return g",
    "cached helper": "@functools.cache\ndef h(): return N\ndef f(x): return h()",
    "decorated": "G = N\n@torch.no_grad()\ndef f(x): return G",
    "library function": "h = [0, torch.sin, torch.cos][N]\ndef f(x): return h(x)",
    "list that is read": "L = [N]\ndef f(x):\n L.append(x)\n return L[0]",
    "normalizer": "m = rl.RunningMeanStd()\nm.update([0.0, N])\ndef f(x): return m.mean",
    "buffer's seed": "b = rl.ReplayBuffer(9, seed=N)\ndef f(x): return b.sample(1)",
    "environment's attribute": "f = gym.make('CartPole-v1')\nf.unwrapped.gravity = N",
    "private attribute": "f = gym.make('CartPole-v1')\nf._max_episode_steps = N",
    "environment's table": "f = gym.make('FrozenLake-v1')\nf.unwrapped.P[0][0] = [(1, 1, N, 0)]",
    "one of a vector": "f = gym.make_vec('CartPole-v1', 2, 'sync')\nf.envs[1].unwrapped.tau = N",
    "maker's global": "G = N\ndef f(): return gym.make('Pendulum-v1', g=G)",
    "in a wrapper": "G = N\nf = gym.wrappers.TransformReward(gym.make('Acrobot-v1'), lambda r: G)",
    "setting that reset reads": """
        class E(gym.Env):
            def reset(self): self.level = self.level + 0
        f = E()
        f.level = N""",
    "world's global": "G = N\nclass W(rl.CartPole):\n def step(*_): return G\nf = rl.Rescaled(W())",
}


@pytest.mark.parametrize("case", READS)
def test_it_changes_with_what_is_read_and_is_otherwise_the_same(case):
    one, again, two = (of(re.sub(r"N\b", n, READS[case])) for n in "112")
    assert one == again != two


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def f(x): return x + 1", '\n\ndef f(x):\n "Doc."\n # why\n return (x\n + 1)'),
        ("class f:\n n = 1", 'class f:\n "Doc."\n\n n = 1  # why'),
        ("G = 1\ndef f(x): return x", "G = 2\ndef f(x): return x"),
        ("L = []\ndef f(x): L.append(x)", "L = [1]\ndef f(x): L.append(x)"),
        (
            "L = logging.getLogger('mine')\ndef f(x): L.info(x)",
            "L = logging.getLogger('mine')\nL.debug(1)\ndef f(x): L.info(x)",
        ),
    ],
)
def test_comments_layout_and_what_is_not_read_change_nothing(first, second):
    assert of(first) == of(second)


@pytest.mark.parametrize(
    "code",
    [
        "import own_helper\ndef f(): return own_helper.h()",
        "from own_helper import h\ndef f(): return h()",
        "def f():\n from own_helper import h\n return h()",
        "def f(): return np.loadtxt('data.txt')",
        "D = os.getcwd()\ndef f(): return [*open(f'{D}/data.txt')]",
        "def f(): return os.environ['OWN_SETTING']",
        "def f(): return gym.make('Own-v0')",
    ],
)
def test_it_follows_modules_files_variables_and_registered_ids(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    found = []
    for n, comment in [(1, ""), (1, "# a comment\n"), (2, "")]:
        Path("own_helper.py").write_text(f"{comment}G = {n}\ndef h(): return G")
        Path("data.txt").write_text(str(n))
        monkeypatch.setenv("OWN_SETTING", str(n))
        spec = gym.envs.registration.EnvSpec("Own-v0", "own_helper:h")
        monkeypatch.setitem(gym.registry, "Own-v0", spec)
        importlib.invalidate_caches()
        found.append(of(code))
        sys.modules.pop("own_helper", None)
    assert found[0] == found[1] != found[2]


def test_a_file_that_is_only_written_changes_nothing(tmp_path):
    code = f"def f(x):\n with open({str(tmp_path / 'log')!r}, 'a') as log: log.write(x)"
    before = of(code)
    (tmp_path / "log").write_text("a line")
    assert of(code) == before


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_playing_or_printing_an_environment_does_not_change_it(env_id):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make(env_id, max_episode_steps=5))
    env = gym.wrappers.FrameStackObservation(env, 2)
    fresh = fingerprint(env)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(7):
        assert fingerprint(env) == fresh, env.unwrapped.observation_space
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        repr(env.unwrapped.observation_space)


def test_what_cannot_be_read_is_never_the_same_twice():
    stream = (x for x in range(9))
    for block in (lambda: next(stream), lambda: eval("1")):
        assert UNKNOWN in fingerprint(block) != fingerprint(block)


def test_it_is_the_same_in_another_process():
    codes = [textwrap.dedent(re.sub(r"N\b", "1", code)) for code in READS.values()]
    script = (
        "from rl_lessons.experiments.fingerprints import fingerprint\n"
        f"for code in {codes!r}:\n"
        f"    exec({IMPORTS!r} + code, scope := {{'__name__': '__main__'}})\n"
        "    print(fingerprint(scope['f']))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == list(map(of, codes))


def library_things():
    return {
        "block": rl.gae,
        "reference": rl.reference.gae,
        "partial": functools.partial(rl.gae, lam=0.5),
        "world": rl.Rescaled(rl.CartPole(time_limit=200), scale=2.0),
        "lesson's world": lesson24.Tightrope(),
        "mistake": course.mistake("merge_moments", "made_up_sample"),
        "solution": course.yours("forward_filter", lambda: None),
        "normalizer": functools.partial(rl.gae, rl.RunningMeanStd()),
    }


def test_the_librarys_things_keep_the_names_that_folders_have_recorded():
    recorded = json.loads((FIXTURES / "fingerprints_v2.json").read_text())
    assert {name: fingerprint(x) for name, x in library_things().items()} == recorded


def test_moving_renaming_or_rewriting_private_code_changes_nothing(monkeypatch):
    things = library_things()
    before = [fingerprint(x) for x in things.values()]
    for thing in (rl.gae, rl.reference.gae, things["mistake"], things["solution"]):
        monkeypatch.setattr(thing, "__module__", "rl_lessons.moved")
        monkeypatch.setattr(thing, "__code__", thing.__code__.replace(co_consts=(1,)))
    for thing in (things["mistake"], things["solution"]):
        monkeypatch.setattr(thing, "__name__", "renamed")
        monkeypatch.setattr(thing, "__qualname__", "renamed")
    monkeypatch.setattr(rl.RunningMeanStd, "__module__", "rl_lessons.moved")
    things["normalizer"].args[0]._new_private_attribute = 1
    assert [fingerprint(x) for x in things.values()] == before


def test_every_known_mistake_and_solution_has_a_name_of_its_own():
    found = [course.mistake(x.name, m.name) for x in exercises().values() for m in x.mistakes]
    found += [known_as(x.solution, "solution", x.name) for x in exercises().values()]
    texts = set(map(fingerprint, found))
    assert len(texts) == len(set(found))
    assert not any(UNKNOWN in text for text in texts)


def test_your_answer_is_known_by_your_code():
    def answer(tau_scale):
        def soft_update(target, source, tau):
            return rl.soft_update(target=target, source=source, tau=tau + 0 * tau_scale)

        return fingerprint(course.yours("soft_update", soft_update))

    assert answer(1) == answer(1) != answer(2)


def test_the_lessons_experiments_equal_themselves_so_that_their_cells_can_go_on():
    def descriptions():
        things = library_things()
        blocks = {"merge_moments": things["mistake"], "forward_filter": things["solution"]}
        slot = {"reservoir_slot": course.yours("reservoir_slot", lambda: None)}
        plans = [("ppo", things["world"], blocks), ("dqn", rl.CartPole(), slot)]
        plans += [(lesson24.Case(n), lesson24.Tightrope(), {}) for n in (0, 1)]
        return [make_plan(agent, env, 2, 64, own).description() for agent, env, own in plans]

    first = descriptions()
    assert first == descriptions()
    assert first[2] != first[3]
