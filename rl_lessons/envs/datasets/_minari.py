"""Reading and writing through Minari's own API. Imported only when used."""

import difflib
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from .._extras import imported
from ._origin import Origin

_NAMES = {
    "obs": "observations",
    "action": "actions",
    "reward": "rewards",
    "terminated": "terminations",
    "truncated": "truncations",
}
_ID = "A Minari id is NAME-vN or NAMESPACE/NAME-vN, such as pendulum/expert-v0"
_DETAILS = ("algorithm_name", "author", "author_email", "code_permalink", "description")
_AGAIN = "delete it, and write, copy or download it again"


def read(source: str | os.PathLike[str]) -> tuple[Origin, list[dict[str, Any]]]:
    minari = imported("minari", extra="offline")
    folder = _located(minari, source)
    try:
        _refuse_foreign_code(minari.dataset.minari_storage.MinariStorage.read_raw_metadata(folder))
        data = minari.MinariDataset(folder)
        episodes = [{ours: getattr(x, name) for ours, name in _NAMES.items()} for x in data]
    except ImportError as error:  # such as pyarrow, for Minari's other formats
        raise ValueError(f"The data set in {folder.parent} needs a package: {error}") from error
    except Exception as error:  # Minari checks a file by assertions, and h5py raises several kinds
        raise ValueError(
            f"The data set in {folder.parent} cannot be read ({type(error).__name__}: {error}). "
            f"If it is damaged, {_AGAIN}."
        ) from error
    if not episodes:  # Minari counts them only once it has written them all
        raise ValueError(f"The data set in {folder.parent} is empty or half-written: {_AGAIN}.")
    spec = data.env_spec and data.env_spec.to_json()
    return Origin(data.observation_space, data.action_space, spec), episodes


def write(
    dataset_id: str,
    episodes: Iterable[Mapping[str, Any]],
    origin: Origin,
    details: Mapping[str, str],
) -> Path:
    """In a hidden folder, which gets its name once it is whole, so a kill leaves the id free."""
    minari = imported("minari", extra="offline")
    metadata: dict[str, Any] = {"dataset_id": dataset_id, "minari_version": minari.__version__}
    for name, text in details.items():
        if name not in _DETAILS or not isinstance(text, str):
            raise ValueError(
                f"to_minari takes texts for {', '.join(_DETAILS)}; got {name}={text!r:.40}."
            )
        metadata[name] = {text} if name in ("author", "author_email") else text
    _require_storable_keys(origin.observation_space)
    folder = _free_folder(minari, dataset_id)

    namespace = dataset_id.rpartition("/")[0]
    if namespace and namespace not in minari.namespace.list_local_namespaces():
        minari.namespace.create_namespace(namespace)
    with tempfile.TemporaryDirectory(".partial", ".", folder.parent) as hidden:
        (partial := Path(hidden, folder.name)).mkdir()
        storage = minari.dataset.minari_storage.MinariStorage.new(
            partial / "data", origin.observation_space, origin.action_space,
            EnvSpec.from_json(origin.spec) if origin.spec else None, jpeg_encoding=False,
        )  # fmt: skip
        storage.update_metadata(metadata)
        # Whole episodes, since adding a step to one of these needs jax.
        storage.update_episodes(
            minari.data_collector.EpisodeBuffer(**{name: x[ours] for ours, name in _NAMES.items()})
            for x in episodes
        )
        partial.rename(folder)  # which fails if another process has filled it meanwhile
    return folder


def _free_folder(minari: Any, dataset_id: str) -> Path:
    if not _is_id(minari, dataset_id):
        raise ValueError(f"{_ID}; got {dataset_id!r:.80}.")
    # Minari takes any folder with a "data" in it for a data set, and looks no deeper.
    if any(name == "data" or _is_id(minari, name) for name in dataset_id.split("/")[:-1]):
        raise ValueError(
            f"Minari could not list {dataset_id}, since a namespace may not be named data or "
            f"NAME-vN. {_ID}. To store it elsewhere, set MINARI_DATASETS_PATH."
        )
    if os.path.lexists(folder := minari.storage.get_dataset_path(dataset_id)):
        raise ValueError(
            f"{dataset_id} exists already, in {folder}, and was left as it is. Give the next "
            f"version, or first call minari.delete_dataset({dataset_id!r})."
        )
    return folder


def _is_id(minari: Any, text: Any) -> bool:
    try:
        minari.dataset.minari_dataset.parse_dataset_id(text)
    except (ValueError, TypeError):  # the second, if it has no version
        return False
    return True


def _located(minari: Any, source: str | os.PathLike[str]) -> Path:
    """The folder that holds metadata.json."""
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"Pass a Minari id or a data set's folder, not {source!r:.60}.")
    is_id = _is_id(minari, source)
    places = [
        Path(source).expanduser(),
        *([minari.storage.get_dataset_path(source)] if is_id else []),
    ]
    folders = {x.resolve() for place in places for x in (place / "data", place)}
    found = sorted(x for x in folders if (x / "metadata.json").is_file())
    if len(found) > 1:
        raise ValueError(
            f"{source} could mean {found[0].parent} or {found[1].parent}. Give the whole path."
        )
    if found:
        return found[0]
    if begun := [place for place in places if (place / "data").is_dir()]:
        raise ValueError(
            f"{begun[0]} has no data/metadata.json. If it is a half-written data set, {_AGAIN}."
        )
    if not is_id:
        raise ValueError(
            f"{os.fspath(source)!r:.200} is neither a folder with data/metadata.json in it, nor an "
            f"id. {_ID}."
        )
    root = minari.storage.get_dataset_path()  # Minari's own list fails on any stray folder in it
    local = [x.parents[1].relative_to(root).as_posix() for x in root.rglob("data/metadata.json")]
    near = difflib.get_close_matches(str(source), [x for x in local if _is_id(minari, x)], n=1)
    raise ValueError(
        f"There is no data set {source} in {root}."
        f"{f' Did you mean {near[0]}?' if near else ''} Nothing is downloaded for you: if it is "
        f"a public one, run `minari download {source}`."
    )


def _refuse_foreign_code(metadata: Mapping[str, Any]) -> None:
    """To find spaces that a file lacks, Minari calls whatever function the file's spec names."""
    if {"observation_space", "action_space"} <= metadata.keys():
        return
    spec = json.loads(metadata["env_spec"])
    known = gymnasium.registry.get(spec["id"])
    wrappers = [x["entry_point"] for x in spec.get("additional_wrappers", ())]
    if not (known and known.entry_point == spec["entry_point"]) or not all(
        x.startswith("gymnasium.wrappers.") for x in wrappers
    ):
        raise ValueError(
            f"it does not hold its spaces, and finding them would run code that it names. Import "
            f"the package that registers {spec['id']} first"
        )


def _require_storable_keys(space: Any) -> None:
    parts = getattr(space, "spaces", ())
    for key in parts if isinstance(parts, dict) else ():
        if not isinstance(key, str) or "/" in key or key in ("", "."):
            raise ValueError(
                f"Minari could not read back the observation's key {key!r}. Rename it, to a text "
                "with no slash."
            )
    for part in parts.values() if isinstance(parts, dict) else parts:
        _require_storable_keys(part)
