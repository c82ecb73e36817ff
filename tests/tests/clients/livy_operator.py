"""Runs Airflow's operator as a worker would, with a connection from the environment."""

import json
import os
import time
from pathlib import Path
from unittest.mock import MagicMock

URL, TOKEN = os.environ["BERTH_SERVER"], os.environ["BERTH_TOKEN"]
CONNECTION = {"conn_type": "livy", "host": f"{URL}/livy/etl", "login": "airflow", "password": TOKEN}
os.environ["AIRFLOW_CONN_LIVY_DEFAULT"] = json.dumps(CONNECTION)
os.environ["AIRFLOW_HOME"] = str(Path("airflow-home").resolve())

from airflow.providers.apache.livy.operators.livy import LivyOperator
from airflow.sdk.exceptions import AirflowException


def operator(file, **options):
    return LivyOperator(task_id="task", file=str(Path(file).resolve()), driver_memory="512m", **options)


task = MagicMock()
context = {"ti": task, "task_state_store": None}
operator("word_count.py", polling_interval=1, num_executors=1, conf={"spark.task.maxFailures": 1}).execute(context)
print("APPLICATION", task.xcom_push.call_args.kwargs["value"])

try:
    operator("broken.py", args=[7], polling_interval=1).execute(context)
except AirflowException as error:
    print("FAILED", error)

waiting = operator("word_count.py")
batch = waiting.execute(context)
waiting.on_kill()
while (state := waiting.hook.get_batch_state(batch)) not in waiting.hook.TERMINAL_STATES:
    time.sleep(0.2)
print("KILLED", state)
