"""Uses the installed `berth-client`."""

from berth_client import Berth, BerthError, RunFailed

berth = Berth()
conf = {"spark.driver.memory": "512m", "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"}
berth.up("etl", {"spark": {"workers": 1, "resources": {"memory": "1536m"}, "connect": True, "conf": conf}})
print("CLUSTERS", [cluster.name for cluster in berth.clusters()])

run = berth.submit("etl", "word_count.py")
print("".join(berth.logs(run.name, follow=True)))
print("COSTS", (berth.wait(run.name).cost or 0) > 0)

try:
    berth.wait(berth.submit("etl", "broken.py", ["7"]).name)
except RunFailed as error:
    print("FAILED", error.run.cause)

try:
    berth.cluster("no/such")
except BerthError as error:
    print("REFUSED", error.status)

spark = berth.session("etl")
print("SUM", spark.range(1000).groupBy().sum().collect()[0][0])
spark.stop()
berth.down("etl")
