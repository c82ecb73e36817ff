// The page follows the server: its events, its queue, and its restarts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { act, clusterRow, panel, setUp, shows, signIn, visit } from "./browser.js";
import { eventually, SIM, workers } from "./server.js";

test("changes show as they happen, also after the server has been killed", async (t) => {
  const config = `${SIM}fleet.max_instances = 2`;
  const { server, page } = await setUp(t, config);
  const [events, queue] = [panel(page, "Events"), panel(page, "Queue")];
  await signIn(page, server);
  await shows(queue, "Nothing is waiting");
  await server.up("first", workers(4, "30g"));
  await server.up("second", workers(2, "30g"), "queued");
  await server.call("POST", "jobs", { name: "batch", tasks: 3, resources: { memory: "60g" }, command: ["true"] });
  await shows(events, /second is queued.*first is running/);
  await shows(queue, /second cluster 2 containers .*max_instances = 2.* batch job 3 tasks/);
  await shows(panel(page, "Fleet"), "100% of memory reserved");

  await page.getByRole("button", { name: "Stop first" }).click();
  await shows(page.getByRole("dialog"), "This ends its 4 containers");
  await server.kill();
  await shows(page.locator("#connection"), "Disconnected");
  await shows(
    page.locator("#trouble"),
    /The server cannot be reached\. Trying again\. What you see is from (\d\d:|\w{3} \d)/,
  );
  await page.getByRole("button", { name: "Stop cluster" }).click();
  await shows(page.getByRole("dialog"), "it is safe to try again");

  await server.start(config);
  await shows(page.locator("#connection"), "Live");
  await page.getByRole("button", { name: "Stop cluster" }).click();
  await shows(clusterRow(page, "second"), "running");
  await shows(events, "second is running");
  assert.equal(await events.getByText("first is running").count(), 1);

  // A headless tab is always visible, so it is told otherwise.
  /** @param {boolean} value */
  const hide = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  const closed = page.waitForEvent("requestfailed", (request) => request.url().includes("events/stream"));
  await page.evaluate(hide, true);
  await closed;
  await server.berth(["down", "second"]);
  await shows(clusterRow(page, "second"), "running");
  await page.evaluate(hide, false);
  await shows(clusterRow(page, "second"), "stopped");
  await shows(events, /second (is|has) stopped/);
});

test("a long list of clusters is shown in parts, and can be searched", async (t) => {
  const { server, page } = await setUp(t);
  await Promise.all(Array.from({ length: 60 }, (_, index) => server.up(`app-${100 + index}`, workers(1, "1g"))));
  await signIn(page, server);
  const rows = panel(page, "Clusters").getByRole("listitem");
  assert.equal(await rows.count(), 50);
  await page.getByRole("button", { name: "Show more of the other 10" }).click();
  assert.equal(await rows.count(), 60);
  await page.getByLabel("Find clusters").fill("running 159");
  await shows(rows, "app-159");
});

test("a server that is suspended shows as stale long before a request gives up", async (t) => {
  const { server, page } = await setUp(t);
  await signIn(page, server);
  const pid = server.pid ?? assert.fail();
  process.kill(pid, "SIGSTOP");
  await shows(page.locator("#connection"), "Stale");
  await shows(page.locator("#trouble"), "The server is not answering.");
  process.kill(pid, "SIGCONT");
  await shows(page.locator("#connection"), "Live");
});

test("all that waits is in the queue and the counts once, with what would let it start", async (t) => {
  const { server, page } = await setUp(t, `${SIM}fleet.max_instances = 1`);
  const sized = { command: ["true"], resources: { memory: "30g" } };
  await server.up("shared", workers(1, "20g"));
  await server.call("POST", "jobs", { name: "sweep", tasks: 4, ...sized });
  await server.call("GET", "jobs/sweep?wait=running");
  await server.call("POST", "runs", { name: "alone", cluster: "own", ephemeral: {}, ...sized });
  await server.call("POST", "runs", { name: "guest", cluster: "shared", ...sized });
  await signIn(page, server);
  await shows(page.locator("#figures"), "5 waiting for capacity");
  await eventually(async () =>
    assert.deepEqual(await page.locator("#queue .name").allInnerTexts(), ["sweep", "alone", "guest"]),
  );
  const queue = await visit(page, "queue");
  await shows(queue, /3 requests.* sweep .* They start as .* 3 tasks .* alone .*max_instances = 1; stop another/);

  await visit(page, "clusters/own");
  assert.equal(await page.getByRole("button", { name: "Scale" }).count(), 0, "it holds only its run");
  await act(page, "Stop", "This cancels 1 run, alone.");
  await shows(await visit(page, "runs/alone"), "alone cancelled");
});

test("a cluster inherits no spending from another tenant's of the same name", async (t) => {
  const { server, page } = await setUp(t, SIM.replace("0.5", "3600"));
  await server.up("etl", workers(1, "60g", { tenant: "red" }));
  await eventually(async () => assert((await server.call("GET", "cost")).clusters[0].spent > 2));
  await server.berth(["down", "etl"]);
  await server.up("etl", workers(0, "1g", { tenant: "blue" }));
  await signIn(page, server);
  await shows(clusterRow(page, "etl"), "blue");
  assert.doesNotMatch(await clusterRow(page, "etl").innerText(), /spent/);
  await shows(await visit(page, "cost?by=tenant"), /Spent each day.* red \d+% \d+\.\d\d/);
});
