// Real runs and jobs, their output, and real Spark.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Lines } from "../../host/dashboard/lines.js";
import { act, panel, setUp, shows, signIn, visit } from "./browser.js";
import { eventually, PATIENCE_MS, REAL } from "./server.js";

/** @param {string} script */
const shell = (script) => ({ command: ["sh", "-c", script], resources: { memory: "64m" } });

test("a failed run shows why, keeps its output as text, and can be run again", async (t) => {
  const { server, page } = await setUp(t, REAL);
  const gate = server.write("gate", "");
  const script = String.raw`printf '<img src=x onerror=alert(1)>\033[31mred\033[0m\033[2J\342\200\256\n'
    until [ -s ${gate} ]; do sleep 0.1; done
    printf 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: <b>bad</b> row\n'; exit 3`;
  await server.call("POST", "runs", { name: "load", cluster: "own", ephemeral: {}, retries: 1, ...shell(script) });
  await signIn(page, server);
  const [body, output] = [await visit(page, "runs/load"), panel(page, "Output")];
  await shows(output, /Following .*<img src=x onerror=alert\(1\)>red\ufffd\[2J\ufffd/);
  server.write("gate", "open");
  await shows(body, /load failed .*ValueError: <b>bad<\/b> row .*Attempts 2 Exit code 3 Cost \d/);
  await shows(panel(page, "Timeline"), /queued .* booting .* running .* run load has failed/);
  await page.getByLabel("Log", { exact: true }).selectOption({ label: "Attempt 1" });
  await shows(output, /4 lines .*ValueError/);
  assert.equal(await page.locator("main img, main b").count(), 0);

  await page.getByRole("link", { name: "Fleet", exact: true }).click();
  await page.getByRole("link", { name: "1 failed in the last day" }).click();
  await shows(body, "load ValueError: <b>bad</b> row");
  await page.getByRole("link", { name: "load", exact: true }).click();
  server.write("gate", "");
  await act(page, "Run again", "1 container would use capacity that the fleet has.");
  await shows(body, /load-\w{8} running/);
  await act(page, "Cancel", "This ends the run, and stops its cluster load-");
  await shows(body, /load-\w{8} cancelled/);

  await server.call("POST", "runs", {
    name: "private",
    cluster: "other",
    ephemeral: {},
    secret_env: { KEY: "sesame" },
    ...shell("true"),
  });
  await visit(page, "runs/private");
  await page.getByRole("button", { name: "Run again" }).click();
  await shows(page.getByRole("dialog"), "is not kept, since it seemed to hold secrets");
});

test("a job shows its tasks, and first the output of one that has failed", async (t) => {
  const { server, page } = await setUp(t, REAL);
  await server.call("POST", "jobs", {
    name: "sweep",
    tasks: 3,
    retries: 1,
    ...shell('echo "part $BERTH_TASK_INDEX"; [ "$BERTH_TASK_INDEX" != 1 ]'),
  });
  await signIn(page, server);
  const body = await visit(page, "jobs/sweep");
  await shows(body, /sweep failed .* part 1 .*2 of 3 done · 1 failed .* Cost \S+ .* Task 1 .* failed 2 /);
  await shows(panel(page, "Output"), /of task 1 .* part 1$/);
  await page.getByRole("button", { name: "Task 2" }).click();
  await page.reload();
  await shows(panel(page, "Output"), /of task 2 .* part 2$/);
  await act(page, "Run again", "3 containers would use capacity");
  await shows(body, /sweep-\w{8} failed/);
});

test("32 MiB of output can be scrolled, searched and downloaded, with few elements", async (t) => {
  const { server, page } = await setUp(t, REAL);
  await server.call("POST", "runs", {
    name: "loud",
    cluster: "own",
    ephemeral: {},
    ...shell("seq -f 'row %027.0f' 1048576"),
  });
  await server.call("GET", "runs/loud?wait=ended&timeout=280s");
  await signIn(page, server);
  await visit(page, "runs/loud");
  const [output, view] = [panel(page, "Output"), page.locator("#output-view")];
  await shows(output, /1,048,576 lines .*row 0+1048576$/);
  assert((await page.locator("*").count()) < 500);
  await view.press("Home");
  await shows(view, /^row 0+1 row 0+2 /);
  await page.getByLabel("Find in the output").fill("077777");
  await shows(output, /1 of 11 /);
  await page.keyboard.press("Shift+Enter");
  await shows(view.locator(".chosen"), /^row 0+777779$/);

  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download" }).click();
  assert.equal(readFileSync(await (await download).path()).length, 32 << 20);
});

test("lines are the same however their text is cut into pieces", () => {
  const text = `one\r\n\u001b[1;31mtwo\u001b[0m\n10%\r20%\n\n${"x".repeat(4500)}\nlast`;
  for (const size of [1, 7, 2000, text.length]) {
    const lines = new Lines();
    for (let at = 0; at < text.length; at += size) lines.append(text.slice(at, at + size));
    const all = Array.from({ length: lines.end }, (_, line) =>
      lines.at(line).replace(/x+/, (run) => String(run.length)),
    );
    assert.deepEqual(all, ["one", "two", "10%", "20%", "", "2000", "2000", "500", "last"], `in pieces of ${size}`);
  }
});

test("a Spark run's UI opens while it runs and afterwards, and works through Berth", async (t) => {
  const { server, page } = await setUp(t, REAL);
  const job = `import pathlib, time, pyspark
pyspark.SparkContext().range(10).count()
print("counted", flush=True)
while not pathlib.Path("gate").exists(): time.sleep(0.1)
raise KeyError("no such column")`;
  server.write("job.py", job);
  await server.berth(
    "submit etl --ephemeral --workers 1 --memory 1536m --driver-memory 512m --no-wait --key night job.py".split(" "),
  );
  await signIn(page, server);
  const body = await visit(page, "runs/night");
  await eventually(() => shows(panel(page, "Output"), "counted"), 4 * PATIENCE_MS);

  /** Its table of executors is made by a script, which calls Spark's REST API. @param {() => Promise<void>} open */
  const checkUi = async (open) => {
    const [tab] = await Promise.all([page.waitForEvent("popup"), open()]);
    await eventually(() => shows(tab.locator("body"), "Completed Jobs (1)"), 4 * PATIENCE_MS);
    assert.notEqual(new URL(tab.url()).origin, server.url);
    assert(await tab.evaluate(() => window.opener === null && sessionStorage.length === 0));
    await tab.getByRole("link", { name: "Executors" }).click();
    await shows(tab.locator("#active-executors-table"), "driver");
    const stored = await tab.evaluate(() => JSON.stringify({ ...localStorage }));
    assert(
      !stored.includes(new URL(tab.url()).pathname.split("/")[2] ?? ""),
      "other pages could read the visit's path",
    );
    await tab.close();
  };
  await checkUi(() => page.getByRole("button", { name: "Spark UI" }).click());
  const master = (await server.call("GET", "containers?cluster=etl")).items[0];
  await visit(page, `instances/${master.instance}`);
  await page.getByRole("button", { name: "Drain" }).click();
  await shows(page.getByRole("dialog"), "With the Spark Master, it ends 1 run: night.");
  await page.keyboard.press("Escape");
  await visit(page, "runs/night");
  server.write("gate", "");
  await shows(body, /night failed .*KeyError: 'no such column'/);
  await checkUi(() => act(page, "Spark UI", "This starts a history server"));
});
