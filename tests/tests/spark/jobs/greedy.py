"""Keeps every executor that it has busy, until the file `enough` exists. Its tasks read a shuffle."""

import time
from pathlib import Path

from pyspark.sql import SparkSession

HERE = Path.cwd()


def work(number: int) -> int:
    (HERE / "busy").touch()
    while not (HERE / "enough").exists():
        time.sleep(0.1)
    return number


context = SparkSession.builder.getOrCreate().sparkContext
print("TOTAL", context.parallelize(range(100), 4).repartition(4).map(work).sum())
