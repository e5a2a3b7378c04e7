# @title Run this first. It adds the course to this runtime, and replaces nothing that is there.
# @markdown To keep your answers, choose *File ▸ Save a copy in Drive*, and work in the copy.
def _set_up(source: str, extras: list[str], lessons_at: str) -> None:
    import importlib.metadata
    import os
    import subprocess
    import sys
    import tempfile
    from contextlib import suppress
    from pathlib import Path

    from packaging.requirements import InvalidRequirement, Requirement

    def version(name: str) -> str | None:
        with suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
        return None

    def missing(wanted: Requirement) -> list[str]:
        """Asking pip for what is already here would have it review all of Colab's packages."""
        if wanted.name == "pygame-ce" and version("pygame"):  # it would overwrite pygame's files
            return []
        if (found := version(wanted.name)) is None:
            wanted.marker = None
            return [str(wanted)]
        if not wanted.specifier.contains(found, prereleases=True):
            raise RuntimeError(
                f"This lesson needs {wanted.name}{wanted.specifier}, and this runtime has {found}. "
                "Choose Runtime > Disconnect and delete runtime, and run this cell again."
            )
        return missing_under(wanted.name, wanted.extras) if wanted.extras else []

    def missing_under(name: str, extras: set[str]) -> list[str]:
        offered = importlib.metadata.metadata(name).get_all("Provides-Extra", [])
        if name == "rl-lessons" and (unknown := extras - set(offered)):
            raise RuntimeError(f"{name} {version(name)} has no extra {min(unknown)!r}.")
        return [
            text
            for need in map(Requirement, importlib.metadata.requires(name) or [])
            if need.name != "jupyterlab"  # it would replace the kernel that Colab runs on
            and (not need.marker or any(need.marker.evaluate({"extra": x}) for x in {"", *extras}))
            for text in missing(need)
        ]

    def install(*arguments: str) -> None:
        pins = set()
        for name in {package.metadata["Name"] for package in importlib.metadata.distributions()}:
            with suppress(InvalidRequirement):  # Debian's packages may have odd versions
                pins.add(str(Requirement(f"{name}=={name and version(name)}")))
        with tempfile.TemporaryDirectory() as folder:
            (constraints := Path(folder, "pins.txt")).write_text("\n".join(pins))
            pip = subprocess.run(
                [sys.executable, "-m", "pip", "install", "-c", str(constraints), *arguments],
                env=os.environ | {"PIP_NO_INPUT": "1", "GIT_TERMINAL_PROMPT": "0"},
                capture_output=True,
                text=True,
                errors="replace",
            )
        if pip.returncode:
            raise RuntimeError(f"The installation failed. pip said:\n{pip.stdout}{pip.stderr}")
        importlib.invalidate_caches()

    if missing(Requirement(source)):
        print(f"Installing {source}", flush=True)
        install("--no-deps", source)
    if needed := sorted(set(missing_under("rl-lessons", set(extras)))):
        print(f"Installing {', '.join(needed)}", flush=True)
        install(*needed)
    if "google.colab" in sys.modules:  # it shows only its own widgets until asked
        importlib.import_module("google.colab.output").enable_custom_widget_manager()
    os.environ["RL_LESSONS_EDITIONS"] = lessons_at  # for course.progress()
    print(f"rl-lessons {version('rl-lessons')} is ready.")
