import errno
import io
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra import numpy as arrays
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.experiments import retries

FIXTURE = Path(__file__).parents[1] / "fixtures/checkpoint_v1.pt"
NUMPY = {
    "a": np.arange(6.0).reshape(2, 3).T,
    "b": (np.float32(0.5), [np.zeros((0, 2))]),
    "c": {1, 2},
}


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(retries.time, "sleep", waits.append)
    return waits


@pytest.mark.parametrize(
    "write",
    [rl.save, torch.save, lambda x, p: torch.save(x, p, _use_new_zipfile_serialization=False)],
)
def test_arrays_scalars_and_containers_come_back_as_they_were(write, tmp_path):
    write(NUMPY, tmp_path / "x.pt")
    loaded = rl.load(tmp_path / "x.pt")
    assert repr(loaded) == repr(NUMPY)
    assert loaded["a"].flags.writeable


@given(
    arrays.arrays(
        arrays.integer_dtypes()
        | arrays.floating_dtypes()
        | arrays.boolean_dtypes()
        | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_plain_array_survives(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "array.pt"
    rl.save([array], path)
    np.testing.assert_array_equal(rl.load(path)[0], array, strict=True)


def test_a_model_an_optimizer_and_a_buffer_survive(tmp_path):
    model, buffer, twin = torch.nn.BatchNorm1d(1), rl.ReplayBuffer(9, seed=0), rl.ReplayBuffer(9)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.tensor([[1.0], [2]])).sum().backward()
    optimizer.step()
    buffer.extend(x=range(9))
    rl.save([x.state_dict() for x in (model, optimizer, buffer)], tmp_path / "new/folder/x.pt")
    weights, moments, rows = rl.load(tmp_path / "new/folder/x.pt")
    twin.load_state_dict(rows)
    assert_close(
        [weights, moments["state"], twin.sample(9)],
        [model.state_dict(), optimizer.state_dict()["state"], buffer.sample(9)],
    )
    assert weights._metadata == model.state_dict()._metadata


def test_a_saved_file_still_opens():
    loaded = rl.load(FIXTURE)
    assert loaded.pop("tensor").tolist() == [1, 2]
    assert repr(loaded) == repr(NUMPY)


def test_a_file_from_numpy_1_opens(tmp_path):
    with zipfile.ZipFile(FIXTURE) as new, zipfile.ZipFile(tmp_path / "old.pt", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    np.testing.assert_array_equal(rl.load(tmp_path / "old.pt")["a"], NUMPY["a"])


@pytest.mark.parametrize("bad", [torch.nn.Linear(1, 1), lambda: 0, np.array([None]), {"p": Path()}])
def test_what_could_not_be_loaded_is_not_saved(bad, tmp_path):
    rl.save(1, tmp_path / "x.pt")
    with pytest.raises(ValueError, match="state_dict"):
        rl.save(bad, tmp_path / "x.pt")
    assert rl.load(tmp_path / "x.pt") == 1


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "full"), OSError("flaky"), KeyboardInterrupt()]
)
def test_a_save_that_fails_half_way_leaves_the_old_file_whole(error, tmp_path, monkeypatch):
    def fail(descriptor):
        os.ftruncate(descriptor, 10)
        raise error

    rl.save(1, tmp_path / "x.pt")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        rl.save(2, tmp_path / "x.pt")
    assert rl.load(tmp_path / "x.pt") == 1
    assert os.listdir(tmp_path) == ["x.pt"]


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def make_file(path):
    Path(path).touch()


def test_loading_runs_no_code_even_if_the_program_allows_it_elsewhere(tmp_path):
    torch.save(Calls(make_file, str(tmp_path / "ran")), tmp_path / "x.pt")
    with torch.serialization.safe_globals([make_file]):
        with pytest.raises(ValueError, match=r"holds a \S*make_file"):
            rl.load(tmp_path / "x.pt")
        assert make_file in torch.serialization.get_safe_globals()
    assert not (tmp_path / "ran").exists()


def test_a_file_cannot_make_an_array_of_pointers(tmp_path):
    torch.save(Calls(np.ndarray, (1,), "O", bytes(8)), tmp_path / "x.pt")
    with pytest.raises(ValueError, match="cannot be loaded"):
        rl.load(tmp_path / "x.pt")


@pytest.mark.parametrize(
    "content", [b"", b"step,return\n", pickle.dumps(io.BytesIO, 2), "cut short"]
)
def test_a_damaged_file_is_named_without_unsafe_advice(content, tmp_path):
    (tmp_path / "x.pt").write_bytes(
        FIXTURE.read_bytes()[:900] if content == "cut short" else content
    )
    with pytest.raises(ValueError, match=r"x\.pt cannot be loaded") as caught:
        rl.load(tmp_path / "x.pt")
    assert "weights_only" not in str(caught.value)


def test_retries_back_off_and_keep_the_cause(waits):
    errors = [OSError(errno.EIO, str(n)) for n in range(5)]

    def flaky():
        if errors:
            raise errors.pop(0)
        return "done"

    with pytest.raises(OSError, match="after 4 attempts") as caught:
        rl.retry(flaky, attempts=4, delay=1)
    assert (caught.value.__cause__.strerror, waits) == ("3", [1, 2, 4])
    assert rl.retry(flaky) == "done"


def test_a_missing_file_is_not_waited_for(waits, tmp_path):
    with pytest.raises(FileNotFoundError):
        rl.load(tmp_path / "nothing.pt")
    assert waits == []
