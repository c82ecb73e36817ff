// Creating, scaling and stopping a cluster. Nothing here uses the mouse.

import assert from "node:assert/strict";
import { test } from "node:test";
import { splitWords } from "../../host/dashboard/words.js";
import { clusterRow, hasFocus, panel, setUp, shows, signIn, tabTo } from "./browser.js";
import { eventually, workers } from "./server.js";

/** @import { Page } from "playwright-core" */

/** @param {Page} page @param {string} name */
async function press(page, name) {
  await tabTo(page.getByRole("button", { name, exact: true }));
  await page.keyboard.press("Enter");
}

/** Replaces what the fields hold. @param {Page} page @param {Record<string, string>} fields */
async function type(page, fields) {
  for (const [label, text] of Object.entries(fields)) {
    await tabTo(page.getByRole("dialog").getByLabel(label, { exact: true }));
    await page.keyboard.press("Control+A");
    await page.keyboard.type(text);
  }
}

test("a Spark cluster is created, scaled and stopped by keyboard alone", async (t) => {
  const { server, page } = await setUp(t);
  const [dialog, row] = [page.getByRole("dialog"), clusterRow(page, "etl")];
  await signIn(page, server);

  await press(page, "New cluster");
  await type(page, { Name: "etl", Workers: "4", "Memory each": "30g", Tenant: "analytics" });
  await shows(dialog, "Berth would launch 2 instances, for 1.00 an hour.");
  await page.keyboard.press("Enter");
  await shows(row, /etl running .* analytics · 5 of 5 up/);
  const { price_per_hour } = await server.call("GET", "clusters/etl");
  await shows(row, `${price_per_hour.toFixed(2)} an hour`);

  await press(page, "Scale etl");
  assert.deepEqual(await dialog.getByRole("option").allInnerTexts(), ["worker"], "there is one Master");
  await page.keyboard.type("7");
  await shows(dialog, "Berth would launch 2 instances, for 1.00 an hour.");
  await page.keyboard.press("Enter");
  await shows(row, "8 of 8 up");
  assert(await hasFocus(page.getByRole("button", { name: "Scale etl" })), "updates leave the focus where it was");

  await press(page, "Stop etl");
  await shows(dialog, "This ends its 8 containers");
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "hidden" });
  assert.equal((await server.call("GET", "clusters/etl")).state, "running", "Enter alone cancels");
  await press(page, "Stop etl");
  await press(page, "Stop cluster");
  await shows(row, "etl stopped");
  await eventually(async () => assert(await hasFocus(row), "the row takes the focus from its button"));
  await shows(panel(page, "Fleet"), "0% of memory reserved");
});

test("a refusal is shown beside what was typed, and changes nothing", async (t) => {
  const { server, page } = await setUp(t);
  await server.up("taken", workers(1, "1g"));
  await signIn(page, server);
  await press(page, "New cluster");
  await tabTo(page.getByRole("radio", { name: "Spark" }));
  await page.keyboard.press("ArrowRight");
  /** @type {[Record<string, string>, string, string][]} */
  const attempts = [
    [{ Name: "web" }, "Command", "Say what to run."],
    [{ Command: "echo 'one" }, "Command", "It has a quote that is not closed, or ends in a backslash."],
    [{ Command: "echo", "Memory each": "2" }, "Memory each", "Give a size with a unit, such as 2g or 512m."],
    [{ Name: "taken", "Memory each": "1g" }, "Name", "There is already a cluster named taken."],
  ];
  for (const [fields, label, problem] of attempts) {
    await type(page, fields);
    await page.keyboard.press("Enter");
    const input = page.getByRole("dialog").getByLabel(label, { exact: true });
    await shows(page.locator(`#${await input.getAttribute("aria-describedby")}`), problem);
    assert(await hasFocus(input));
  }
  const { items } = await server.call("GET", "clusters");
  assert.deepEqual([items.length, items[0].groups[0].count], [1, 1]);

  await type(page, { Name: "web", Command: "echo 'one two'" });
  await shows(page.getByRole("dialog"), "would use capacity that the fleet has");
  const sent = page.waitForRequest((request) => request.method() === "PUT");
  await page.keyboard.press("Enter");
  assert.deepEqual((await sent).postDataJSON().groups[0].command, ["echo", "one two"]);
  await shows(clusterRow(page, "web"), "2 of 2 up");
});

test("a command is split as a shell would split it", () => {
  assert.deepEqual(splitWords(String.raw` a  'b "c'd "e\" \n" f\ g '' $H `), ["a", 'b "cd', 'e" \\n', "f g", "", "$H"]);
  assert.deepEqual(splitWords(" "), []);
  for (const line of ["'", 'a "b', "a\\"]) assert.equal(splitWords(line), null, line);
});
