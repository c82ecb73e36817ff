"""Uses an installed package and a local one, on the driver and in tasks. It waits for the file `resume` half-way."""

import time
from importlib import import_module
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf


def phrase(_: int) -> str:
    return f"{import_module('greeting').WORD} {import_module('helpers.names').NAME}"


spark = SparkSession.builder.getOrCreate()
print("DRIVER", phrase(0))
print("TASK", spark.sparkContext.parallelize([0], 1).map(phrase).first(), flush=True)
Path("half-way").touch()
while not Path("resume").exists():
    time.sleep(0.1)
print("UDF", spark.range(1).select(udf(phrase, useArrow=False)("id")).collect()[0][0])
