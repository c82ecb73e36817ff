// The page follows the server: its events, its queue, and its restarts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { clusterRow, panel, setUp, shows, signIn } from "./browser.js";
import { SIM, workers } from "./server.js";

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
  await shows(queue, /second 2 containers .*max_instances = 2.* batch job of 3 tasks/);
  await shows(panel(page, "Fleet"), "100% of memory reserved");

  await server.kill();
  await shows(page.locator("#connection"), "Disconnected");
  await shows(
    page.locator("#trouble"),
    /The server cannot be reached\. Trying again\. What you see is from (\d\d:|\w{3} \d)/,
  );
  await page.getByRole("button", { name: "Stop first" }).click();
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
