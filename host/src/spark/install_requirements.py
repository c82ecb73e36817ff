"""Installs an application's requirements, or finds them in the cache, and then becomes its spark-submit."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from pathlib import Path

KEPT_FOR = 30 * 24 * 3600


def key_of(requirements: str, uploads: Path) -> str:
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("PIP_", "UV_")))
    facts = [sys.version, sysconfig.get_platform(), settings, os.path.expandvars(requirements)]
    digest = hashlib.sha256(repr(facts).encode())
    for line in requirements.splitlines():
        file = uploads / line.removeprefix("-c ")
        if line.startswith(("./", "/", "-c ./")) and file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()[:32]


def cache_folder(uploads: Path) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "berth" / "libraries"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    except OSError:
        pass
    # An image's user may have no home.
    return Path(tempfile.mkdtemp(prefix=".libraries-", dir=uploads))


def install(requirements: str, uploads: Path, entry: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=entry.parent) as name:
        draft, listing = Path(name) / "entry", Path(name) / "requirements.txt"
        (draft / "packages").mkdir(parents=True)
        # An installer looks for constraints beside the listing, and for packages in its working folder.
        listing.write_text(f"\n{requirements}".replace("\n-c ./", f"\n-c {uploads.as_uri()}/"), encoding="utf-8")
        uv = shutil.which("uv")
        pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
        installer = [uv, "pip", "install", "--python", sys.executable] if uv else pip
        print("berth: installing the requirements", flush=True)
        arguments = ["--target", str(draft / "packages"), "--requirement", str(listing)]
        result = subprocess.run([*installer, *arguments], cwd=uploads, stderr=subprocess.PIPE, text=True, check=False)
        print(result.stderr, end="", flush=True)
        if result.returncode != 0:
            errors = [line[len("ERROR:") :] for line in result.stderr.splitlines() if line.startswith("ERROR:")]
            sys.exit(f"berth: cannot install the requirements: {' '.join(' '.join(errors or [result.stderr]).split())}")
        with tarfile.open(draft / "packages.tar", "w", dereference=True) as archive:
            # Spark refuses an entry for the folder itself.
            for path in (draft / "packages").iterdir():
                archive.add(path, path.name)
        draft.rename(entry)


def remove_unused(cache: Path) -> None:
    for lock in cache.glob("*.lock"):
        with lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                continue
            if time.time() - lock.stat().st_mtime > KEPT_FOR:
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)


def main() -> None:
    del os.environ["BERTH_SPARK_INSTALL"]
    uploads, command = Path(sys.argv[1]).resolve(), sys.argv[2:]
    requirements = os.environ.pop("BERTH_SPARK_REQUIREMENTS")
    entry = cache_folder(uploads) / key_of(requirements, uploads)
    lock = os.open(entry.with_suffix(".lock"), os.O_CREAT | os.O_RDWR)
    os.utime(lock)
    if not entry.exists():
        with entry.with_suffix(".building").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not entry.exists():
                install(requirements, uploads, entry)
                remove_unused(entry.parent)
    # The driver holds it, so that nobody removes the packages under one that lives for months.
    fcntl.flock(lock, fcntl.LOCK_SH)
    os.set_inheritable(lock, True)
    (uploads / ".berth-libraries.tar").symlink_to(entry / "packages.tar")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(entry / "packages")]))
    os.execvp(command[0], command)


main()
