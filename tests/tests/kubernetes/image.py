"""Writes two images as one archive: busybox, and one that adds this machine's Spark, Java and Python."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pyspark

JAVA = Path(shutil.which("java") or "java").resolve().parents[1]
PYTHON = Path(sys.executable).resolve()
LIBRARY = Path(json.__file__).parents[1]


def add_text(layer, name, text):
    entry = tarfile.TarInfo(name)
    entry.size = len(text)
    layer.addfile(entry, io.BytesIO(text.encode()))


def add_link(layer, name, target):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = tarfile.SYMTYPE, target
    layer.addfile(entry)


def base(layer):
    layer.add("/bin/busybox", "usr/bin/busybox")
    add_link(layer, "bin", "usr/bin")
    for name in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
        if name != "busybox":
            add_link(layer, f"usr/bin/{name}", "busybox")
    layer.add("/tmp", recursive=False)
    add_text(layer, "etc/passwd", "spark:x:185:0::/nonexistent:/bin/sh\n")


def spark(layer):
    def usable(entry):
        return None if re.search("/(jmods|src.zip|__pycache__|config-3.*)$", entry.name) else entry

    layer.add(pyspark.__path__[0], "opt/spark", filter=usable)
    for path in [JAVA, PYTHON, LIBRARY, *Path("/etc").glob("java-*")]:
        layer.add(path, filter=usable)
    layer.add("/bin/bash", "usr/bin/bash")
    add_link(layer, "usr/local/bin/python3", str(PYTHON))
    add_link(layer, "usr/local/bin/java", str(JAVA / "bin/java"))
    programs = ["/bin/bash", PYTHON, JAVA / "lib/server/libjvm.so", *LIBRARY.glob("lib-dynload/*.so")]
    needed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    found = {Path(name) for name in re.findall(r"(/\S+) \(0x", needed)}
    # Native libraries within Spark's jars need these.
    libc = next(path for path in found if path.name == "libc.so.6")
    for name in found | {libc.with_name(name) for name in ["libpthread.so.0", "libdl.so.2", "librt.so.1"]}:
        layer.add(Path(name).resolve(), name)


with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    layers, digests, images = [], [], []
    for name, fill in [("plain", base), ("spark", spark)]:
        with tempfile.NamedTemporaryFile() as file:
            with tarfile.open(file.name, "w") as layer:
                fill(layer)
            digests.append("sha256:" + hashlib.file_digest(file, "sha256").hexdigest())
            layers.append(f"{name}.tar")
            archive.add(file.name, layers[-1])
        machine = {"x86_64": "amd64", "aarch64": "arm64"}[subprocess.check_output(["uname", "-m"], text=True).strip()]
        config = {"Env": ["PATH=/usr/local/bin:/usr/bin"], "Cmd": ["sleep", "999999"]}
        about = {"architecture": machine, "os": "linux", "config": config}
        add_text(archive, f"{name}.json", json.dumps(about | {"rootfs": {"type": "layers", "diff_ids": digests}}))
        images.append({"Config": f"{name}.json", "RepoTags": [f"localhost/{name}:1"], "Layers": list(layers)})
    add_text(archive, "manifest.json", json.dumps(images))
