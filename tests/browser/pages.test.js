// Every page, for every role; lists; and what an operator does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { act, assertAccessible, lists, setUp, shows, signIn, visit } from "./browser.js";
import { eventually, SIM, workers } from "./server.js";

const SIZED = { command: ["work"], resources: { memory: "10g" } };

test("each role sees on each page what is its own, and is offered only what it may do", async (t) => {
  const { server, page } = await setUp(t, `${SIM}tenants = { red = {}, blue = {} }`);
  for (const tenant of ["red", "blue"]) {
    await server.up(`${tenant}-app`, workers(1, "10g", { tenant }));
    await server.call("POST", "runs", { name: `${tenant}-run`, cluster: `${tenant}-app`, ...SIZED });
    await server.call("POST", "jobs", { name: `${tenant}-job`, tenant, tasks: 2, ...SIZED });
    await server.call("PUT", `schedules/${tenant}-nightly`, { cron: "0 0 29 2 *", job: { tenant, ...SIZED } });
  }
  /** What it shows of red's, what an admin may do there, and what a tenant may. @type {[string, string, string, string?][]} */
  const pages = [
    ["runs", "red-run running", ""],
    ["runs/red-run", "Attempts 1", "Cancel"],
    ["jobs", "red-job running", ""],
    ["jobs/red-job", "Task 1 running", "Cancel"],
    ["schedules", "red-nightly work at 0 0 29 2 *, UTC", "Run now,Pause"],
    ["clusters", "red-app running", ""],
    ["clusters/red-app", "Latest runs", "Scale,Stop"],
    ["queue", "Nothing is waiting", ""],
    ["cost", "red-app", ""],
    ["tenants", "red 40 GiB", ""],
    ["instances", "node-1 ready", "Resume launches", "This takes an admin token"],
    ["instances/node-1", "red-app-worker", "Drain,Release", "This takes an admin token"],
  ];
  const roles = { admin: ["--role", "admin"], tenant: ["--tenant", "red"], "read-only": ["--role", "read-only"] };
  for (const [role, flags] of Object.entries(roles)) {
    await signIn(page, server, await server.berth(["tokens", "create", `a-${role}`, ...flags]));
    await page.emulateMedia({ colorScheme: role === "tenant" ? "dark" : "light" });
    await page.setViewportSize({ width: role === "tenant" ? 360 : 1440, height: 800 });
    for (const [address, text, actions, refusal] of pages) {
      const [body, isRefused] = [await visit(page, address), role === "tenant" && refusal];
      await shows(body, isRefused || (role === "tenant" ? (text.split(" ")[0] ?? "") : text));
      const offered = new Set(await body.locator(".heading button, .actions button").allInnerTexts());
      assert.equal([...offered].join(), role === "read-only" || isRefused ? "" : actions, `${role} at ${address}`);
      if (role === "read-only") continue;
      await assertAccessible(page);
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${address} sticks out`);
      if (role === "tenant") assert.doesNotMatch(await page.content(), /blue/);
    }
    await shows(await visit(page, "tokens"), role === "admin" ? "a-admin admin all" : "This takes an admin token");
    await shows(await visit(page, "runs/blue-run"), role === "tenant" ? "There is no run named" : "blue-run running");
  }
  await shows(await visit(page, "nowhere/%"), "The dashboard has no page at this address.");
});

test("a list is filtered, sorted and paged by the server, and its address keeps that", async (t) => {
  const { server, page } = await setUp(t);
  await Promise.all(Array.from({ length: 60 }, (_, index) => server.up(`app-${index + 1}`, workers(1, "1g"))));
  await server.berth(["down", "app-7"]);
  await signIn(page, server);
  await page.getByRole("navigation").getByRole("link", { name: "Clusters" }).click();
  await page.getByRole("button", { name: "Cluster", exact: true }).click();
  const names = Array.from({ length: 60 }, (_, index) => `app-${index + 1}`);
  await lists(page, names.slice(0, 50));
  const answer = page.waitForResponse(/cursor=50/);
  await page.getByRole("button", { name: "Next" }).click();
  assert.equal((await (await answer).json()).items.length, 10);
  await page.reload();
  await lists(page, names.slice(50));

  await page.locator("#page input").fill("app-5");
  await lists(page, ["app-5", ...names.slice(49, 59)]);
  await page.locator("#page input").fill("sate:running");
  await shows(page.locator("#page"), '"sate" is not one of');
  await page.locator("#page input").fill("");
  await page.getByLabel("State").selectOption("stopped");
  await lists(page, ["app-7"]);
  await page.getByRole("link", { name: "app-7" }).click();
  await shows(page.locator("#page"), "It has no containers.");
  await page.goBack();
  await lists(page, ["app-7"]);
});

test("an operator's actions say what they will do, and then do it", async (t) => {
  const { server, page } = await setUp(t, `${SIM}fleet.max_instances = 2`);
  await server.up("web", workers(2, "30g"));
  await server.call("PUT", "schedules/nightly", {
    cron: "0 0 29 2 *",
    job: { priority: 9, tasks: 2, command: ["work"], resources: { memory: "60g" } },
  });
  await signIn(page, server);

  const body = await visit(page, "instances/node-1");
  await act(page, "Drain", /This ends 2 containers of web, .* 0.50 an hour/);
  await shows(body, /node-1 draining.* It has no containers/);
  await act(page, "Reopen", "It takes containers again");
  await shows(body, "node-1 ready");
  await act(page, "Release", "It has no containers. The instance is then terminated");
  await lists(page, ["node-2"]);
  await act(page, "Resume launches", "is paid for even if it fails again");
  await shows(page.locator("#toast"), "No type was halted.");

  await visit(page, "schedules");
  await act(page, "Pause nightly", "never run");
  await shows(body, "paused");
  assert((await server.call("GET", "schedules/nightly")).paused);
  await act(page, "Run now nightly", "Berth would launch 1 instance, for 0.50 an hour.");
  await body.getByRole("link", { name: "running" }).click();
  await shows(body, "2 running");
  await act(page, "Cancel", "This ends 2 running tasks");
  await shows(body, /nightly-\S+ cancelled/);

  await server.up("urgent", workers(0, "60g", { priority: 5 }));
  await server.call("GET", "clusters/web?wait=running");
  await visit(page, "clusters/urgent");
  await page.getByRole("button", { name: "Scale" }).click();
  await page.keyboard.type("2");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("dialog"), "It would preempt 2 containers of web.");
  assert.equal(
    (await server.call("GET", "clusters/urgent")).groups[0].count,
    0,
    "nothing is done before it has been said",
  );
  await page.keyboard.press("Escape");

  await visit(page, "tokens");
  await page.getByRole("button", { name: "New token" }).click();
  await page.getByRole("dialog").getByLabel("Name").fill("rita");
  await page.getByRole("dialog").getByLabel("Tenant").fill("red");
  await shows(page.getByRole("dialog"), "the work of tenant red");
  await page.keyboard.press("Enter");
  const token = await page.getByLabel("Copy it now").inputValue();
  await page.getByRole("button", { name: "Done" }).click();
  assert.equal(JSON.parse(await server.berth(["status", "-o", "json"], token)).tenant, "red");
  await eventually(async () => assert(!(await page.content()).includes(token)));
  await act(page, "Revoke rita", "end at once");
  await shows(body, "0 tokens");
  await assert.rejects(server.berth(["status"], token), /revoked/);
});

test("a schedule's price keeps to its job's limit, and one that would be refused can be resumed", async (t) => {
  const { server, page } = await setUp(t);
  const cron = "0 0 29 2 *";
  await server.up("etl", workers(0, "1g"));
  await server.call("PUT", "schedules/load", { cron, run: { cluster: "etl", ...SIZED } });
  await server.call("PUT", "schedules/load/pause");
  await server.berth(["down", "etl"]);
  const job = { tasks: 5, max_instances: 2, command: ["work"], resources: { memory: "60g" } };
  await server.call("PUT", "schedules/sweep", { cron, job });
  await signIn(page, server);
  await visit(page, "schedules");
  await act(page, "Resume load", "would be refused, since there is no cluster named");
  await act(page, "Run now sweep", "would launch 2 instances, for 1.00 an hour. 3 containers would wait");
  await page.getByRole("link", { name: "sweep", exact: true }).click();
  await shows(page.locator("#page"), /1 job .*sweep-20/);
});

test("pools are listed with their limits, and lead to their instances", async (t) => {
  const rack = 'pools.rack = { priority = 1, max_instances = 1, provider.kind = "sim" }';
  const { server, page } = await setUp(t, `${SIM}${rack}`);
  await server.up("first", workers(1, "50g"));
  await server.up("second", workers(1, "50g"));
  await signIn(page, server);
  await shows(await visit(page, "clusters/first"), "Pool rack");
  await shows(await visit(page, "instances"), "rack sim 1 1 of 1");
  await page.getByRole("link", { name: "default", exact: true }).click();
  await eventually(async () => assert.equal(await page.getByRole("link", { name: /^node-/ }).count(), 1));
  await assertAccessible(page);
});
