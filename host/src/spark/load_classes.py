"""Does a little of what most jobs do, so that the JVM loads the classes that its archive is to hold."""

import os

from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.config("spark.eventLog.enabled", "true")
    .config("spark.eventLog.dir", os.getcwd())
    .config("spark.sql.shuffle.partitions", "2")
    .getOrCreate()
)
spark.sparkContext.parallelize(range(10), 2).map(lambda number: (number % 2, 1)).reduceByKey(max).collect()
spark.range(100).selectExpr("id % 3 AS key").write.parquet("table")
spark.read.parquet("table").groupBy("key").count().orderBy("key").collect()
spark.stop()
