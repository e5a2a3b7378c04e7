import pytest
import torch

import rl_lessons as rl


def test_walls_stop_a_move_and_only_the_goal_pays():
    moves = iter([0, 1, 2, 1, 0])  # off the top, into the wall, down, right, into the wall
    maze = rl.Maze("S#G\n...", time_limit=20)
    collector = rl.Collector(maze)
    data = collector.collect(lambda obs: [[next(moves)]], 5)
    assert [maze.cells[i] for i in data["next_obs"].flatten()] == [(0, 0)] * 2 + [(1, 0)] + [
        (1, 1)
    ] * 2
    moves = iter([1, 0])
    last = collector.collect(lambda obs: [[next(moves)]], 2)
    assert not data["reward"].any()
    assert last["reward"].flatten().tolist() == last["terminated"].flatten().tolist() == [0, 1]
    assert collector.episodes == [[(7, 1.0)]]


def test_the_best_policy_earns_the_exact_value_of_the_start():
    maze = rl.Maze()
    values = maze.values(0.9)
    worth = torch.where(maze._next_cell == maze._marks.index("G"), 2, values[maze._next_cell])
    collector = rl.Collector(maze)
    start = collector.obs.item()
    collector.collect(lambda obs: worth[obs].argmax(-1), maze.time_limit)
    steps, reward = collector.episodes[0][0]
    assert reward == 1
    assert values[start] == pytest.approx(0.9 ** (steps - 1))


@pytest.mark.parametrize("layout", ["S..", "SG\nG.", "S.\nG", "SxG", "S" + "." * 3000 + "G", 3])
def test_a_bad_layout_is_refused(layout):
    with pytest.raises(ValueError, match="layout"):
        rl.Maze(layout)
