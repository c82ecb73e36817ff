"""Says whether the JVMs of the driver and of an executor have mapped an archive of Spark's classes."""

import os
import time
from pathlib import Path

from pyspark import SparkContext


def has_archive(pid: int) -> bool:
    """For the nearest JVM among the process and its ancestors."""
    while Path(f"/proc/{pid}/comm").read_text().strip() != "java":
        pid = int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])
    return "/spark-classes/" in Path(f"/proc/{pid}/maps").read_text()


in_driver = has_archive(os.getpid())
if in_driver:
    print("ARCHIVED", in_driver, SparkContext().parallelize([0], 1).map(lambda _: has_archive(os.getpid())).first())
else:
    # An archive is made only with time that nothing else wants.
    time.sleep(20)
