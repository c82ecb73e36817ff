"""A small Spark job with a shuffle. Add this file to the spark-submit line that `berth up --spark` prints."""

from pyspark import SparkContext

LINES = ["the fewest instances", "the room it has", "room before instances"] * 1000

with SparkContext(appName="word-count") as spark:
    words = spark.parallelize(LINES, 4).flatMap(str.split)
    print(sorted(words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b).collect()))
