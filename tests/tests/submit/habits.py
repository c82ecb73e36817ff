"""Does what a job that was written for spark-submit takes for granted, and prints what it finds."""

import time
import urllib.request
from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.range(100).write.parquet("out")
spark.range(5).write.saveAsTable("five")
print("ROWS", spark.read.parquet("out").count())

java = spark.sparkContext._jvm
assert java is not None
print("CLASS PATH", java.java.lang.ClassLoader.getSystemResource("driver.txt") is not None)
print("JARS", sorted(Path(jar).name for jar in str(spark.conf.get("spark.jars")).split(",")))
command_line = Path(f"/proc/{java.java.lang.ProcessHandle.current().pid()}/cmdline").read_text()
print("KEY", spark.conf.get("spark.acme.key") == "sesame", "sesame" in command_line)

while spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() < 3:
    time.sleep(0.2)

environment = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
    f"{spark.sparkContext.uiWebUrl}/environment/"
)
print("PAGES", spark.conf.get("spark.ui.killEnabled"), b"sesame" in environment.read())
spark.stop()
