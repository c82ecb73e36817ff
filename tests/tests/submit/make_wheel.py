"""Writes a wheel of the module `greeting` into a folder, which stands in for a package index."""

import sys
from pathlib import Path
from zipfile import ZipFile

INFO = "greeting-1.0.dist-info"

Path(sys.argv[1]).mkdir()
with ZipFile(Path(sys.argv[1]) / "greeting-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("greeting.py", "WORD = 'hello'")
    wheel.writestr(f"{INFO}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
    wheel.writestr(f"{INFO}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{INFO}/RECORD", "")
