"""Does what a job that was written for spark-submit takes for granted, and prints what it finds."""

import base64
import hmac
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

# Its pages ask for a token that is signed with the key in its settings.
key = base64.urlsafe_b64decode(str(spark.conf.get("spark.org.apache.spark.ui.JWSFilter.param.secretKey")) + "==")
claim = b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in [b'{"alg":"HS256"}', b'{"sub":"job"}'])
token = claim + b"." + base64.urlsafe_b64encode(hmac.digest(key, claim, "sha256")).rstrip(b"=")
page = f"{spark.sparkContext.uiWebUrl}/environment/"
request = urllib.request.Request(page, headers={"Authorization": f"Bearer {token.decode()}"})
environment = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
print("PAGES", spark.conf.get("spark.ui.killEnabled"), b"sesame" in environment.read())
spark.stop()
