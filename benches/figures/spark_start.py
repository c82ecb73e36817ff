"""Times a trivial job through Berth beside `spark-submit --master local[2]`. Usage: spark_start.py BERTH"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyspark

ROUNDS = 3
JOB = "from pyspark.sql import SparkSession\nprint(SparkSession.builder.getOrCreate().range(1000).count())\n"


def main(berth: str, folder: Path) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}
    env |= {"BERTH_DATA_DIR": str(folder / "data"), "BERTH_LISTEN": "127.0.0.1:0", "SPARK_LOCAL_IP": "127.0.0.1"}
    env |= {"XDG_CACHE_HOME": str(folder / "cache"), "PYSPARK_PYTHON": sys.executable}
    env |= {"SPARK_HOME": str(Path(pyspark.__file__).parent)}

    def timed(program: str, line: str) -> float:
        began = time.monotonic()
        subprocess.run([program, *line.split()], cwd=folder, env=env, check=True, capture_output=True)
        return time.monotonic() - began

    (folder / "job.py").write_text(JOB)
    cases = {
        "spark-submit": (f"{env['SPARK_HOME']}/bin/spark-submit", "--master local[2] job.py"),
        "running cluster": (berth, "submit etl job.py"),
        "ephemeral": (berth, "submit own --ephemeral --workers 1 job.py"),
    }
    try:
        timed(berth, "up etl --spark --workers 1")
        print(f"first run: {timed(*cases['running cluster']):.1f} s")
        deadline = time.monotonic() + 300
        while not list(folder.glob("cache/berth/spark-classes/*.jsa")):
            if time.monotonic() > deadline:
                sys.exit("no class archive was made")
            time.sleep(1)
        rounds = [[timed(*case) for case in cases.values()] for _ in range(ROUNDS)]
    finally:
        subprocess.run([berth, "destroy", "--yes"], env=env, check=False, capture_output=True)
        subprocess.run([berth, "stop"], env=env, check=False, capture_output=True)
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(cases, medians, strict=True):
        print(f"{name}: {median:.1f} s, or {median / medians[0]:.2f} times")


with tempfile.TemporaryDirectory() as temporary:
    main(str(Path(sys.argv[1]).resolve()), Path(temporary))
