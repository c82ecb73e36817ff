"""Says which Python the driver and a task have, and then loses a Python worker."""

import os
import signal
import sys

from pyspark import SparkContext

with SparkContext() as spark:
    print("DRIVER", os.path.exists(f"{sys.prefix}/packed"))
    print("TASK", spark.parallelize([0], 1).map(lambda _: os.path.exists(f"{sys.prefix}/packed")).first(), flush=True)
    spark.parallelize([0], 1).foreach(lambda _: os.kill(os.getpid(), signal.SIGKILL))
