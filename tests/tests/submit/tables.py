"""Saves a table twice, and lists all. With a second name, it stays until that table is there too."""

import sys
import time

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
own, *others = sys.argv[1:]
spark.range(len(own)).write.mode("overwrite").saveAsTable(own)
spark.range(len(own)).write.mode("overwrite").saveAsTable(own)
while not all(spark.catalog.tableExists(other) for other in others):
    time.sleep(0.1)
print("TABLES", [(name, spark.table(name).count()) for name in sorted(it.name for it in spark.catalog.listTables())])
