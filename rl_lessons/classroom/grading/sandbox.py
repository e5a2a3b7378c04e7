"""Starting a Python that sees its libraries and one scratch folder, and nothing else."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT")
# Not the whole of /usr, or of an environment: people keep their work in both.
_SYSTEM = """/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/local/lib
/etc/ld.so.cache /etc/alternatives /sys/devices/system/cpu /nix/store /System/Library
/System/Volumes/Preboot /Library/Frameworks /opt/homebrew/Cellar /usr/local/Cellar"""
_MACOS_RULES = """(version 1) (deny default) (allow process-fork process-exec file-read-metadata)
(allow signal process-info* (target same-sandbox)) (allow ipc-posix-sem)
(allow sysctl-read (sysctl-name-regex #"^(hw|machdep|vm)[.]|^kern[.](os|version|hostname|argmax)"))
(allow file-read* (literal "/") (literal "/dev/urandom") (literal {parent}) {readable})
(deny file-read-data {private})
(allow file-read* file-write* (literal "/dev/null") (subpath {scratch}))"""
_SELF_TEST = """import contextlib, socket, sys
with contextlib.suppress(OSError), open(sys.argv[1]):
    sys.exit("it let the key be read")
with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(sys.argv[2])), 5):
    sys.exit("it let a connection out")
"""
ADVICE = """\
On Linux, install bubblewrap (`sudo apt install bubblewrap`, or `dnf`), which needs the system to \
allow user namespaces. On Windows, do so in WSL 2.
Or pass --trust, which runs students' code as you, with your files and your network."""


class Sandbox:
    """`private` paths stay hidden even inside a library's folder. `trust` isolates nothing."""

    def __init__(self, private: Sequence[Path], *, trust: bool) -> None:
        self.trust = trust
        self._private = [path.resolve() for path in private if path.exists()]
        self._python = Path(sys.executable).resolve()
        # The rest of the path is the lecturer's own work: their folder, or an editable install.
        self._packages = [
            path
            for path in (*(Path(entry).resolve() for entry in sys.path), _PACKAGE.parent)
            if path == _PACKAGE.parent or any(path.glob("*.dist-info"))
        ]

    def start(self, arguments: Sequence[str], scratch: Path) -> subprocess.Popen[bytes]:
        """Python, in `scratch/work`, with pipes and none of the grader's environment."""
        scratch = scratch.resolve()
        (scratch / "work").mkdir()
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP", "IPYTHONDIR"], str(scratch))
        env |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
        env |= {"PATH": os.environ.get("PATH", "") if self.trust else os.defpath, "USER": "student"}
        env |= {"PYTHONPATH": os.pathsep.join(map(str, self._packages)), "MPLBACKEND": "agg"}
        # A forgotten `%pip install` must not change the packages that mark everyone else.
        env |= {"CUDA_VISIBLE_DEVICES": "", "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
        wrapper = self._sandbox_exec if sys.platform == "darwin" else self._bubblewrap
        return subprocess.Popen(
            [*([] if self.trust else wrapper(scratch)), str(self._python), *arguments],
            cwd=scratch / "work", env=env, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip

    def verify(self, key: Path) -> None:
        """Raises unless code in the sandbox runs, and fails to read `key` and to connect."""
        if self.trust:
            return
        with (
            tempfile.TemporaryDirectory() as scratch,
            socket.create_server(("127.0.0.1", 0)) as own,
        ):
            arguments = ["-c", _SELF_TEST, str(key.resolve()), str(own.getsockname()[1])]
            try:
                process = self.start(arguments, Path(scratch))
                cause = last_line(process.communicate()[1])
                if process.returncode == 0:
                    return
            except OSError as error:
                cause = str(error)
        raise OSError(
            f"Nothing was graded, since this machine has no sandbox that works ({cause}).\n{ADVICE}"
        )

    def _readable(self) -> list[Path]:
        prefixes = [Path(sys.prefix), Path(sys.base_prefix), self._python.parents[1]]
        paths = [prefix / name for prefix in prefixes for name in ("lib", "lib64", "pyvenv.cfg")]
        paths += map(Path, _SYSTEM.split())
        paths += [path for path in self._packages if any(path.glob("*.dist-info"))]
        linked = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
        paths += [path for path in linked if path.is_absolute() and path.name.startswith("lib")]
        found = {path for path in (*paths, self._python, _PACKAGE) if path.exists()}
        return sorted(path for path in found if found.isdisjoint(path.parents))

    def _bubblewrap(self, scratch: Path) -> list[str]:
        if not (program := shutil.which("bwrap") or shutil.which("bwrap", path=os.defpath)):
            raise OSError("bubblewrap is not installed")
        # Root would otherwise keep the capability to unmount what hides a private folder.
        words: list[object] = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        words += ["--proc", "/proc", "--dev", "/dev", "--bind", scratch, "/dev/shm"]
        words += ["--bind", scratch, "/tmp"]
        for path in self._readable():
            words += ["--ro-bind", path, path]
            for private in self._private:
                if private.is_relative_to(real := path.resolve()):
                    words += ["--tmpfs"] if private.is_dir() else ["--ro-bind", os.devnull]
                    words.append(path / private.relative_to(real))
        words += ["--bind", scratch, scratch, "--chdir", scratch / "work"]
        return list(map(str, [*words, "--remount-ro", "/dev", "--remount-ro", "/"]))

    def _sandbox_exec(self, scratch: Path) -> list[str]:
        def quoted(path: Path) -> str:
            return json.dumps(str(path.resolve()), ensure_ascii=False)

        readable = [path.resolve() for path in self._readable()]
        exposed = [path for path in self._private if any(map(path.is_relative_to, readable))]
        rules = _MACOS_RULES.format(
            readable=" ".join(f"(subpath {quoted(path)})" for path in readable),
            private=" ".join(f"(subpath {quoted(path)})" for path in [Path("/dev/tty"), *exposed]),
            parent=quoted(_PACKAGE.parent),
            scratch=quoted(scratch),
        )
        return ["/usr/bin/sandbox-exec", "-p", rules]


def last_line(errors: bytes) -> str:
    return errors.decode(errors="replace").strip().rpartition("\n")[2] or "it gave no reason"
