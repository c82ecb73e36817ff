// Whatever users, their programs and the operator's configuration write stays text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chosen, clusterRow, panel, setUp, shows, signIn, tabTo } from "./browser.js";

const MARKUP = `<img src=x onerror=alert(1)><b>bold</b>"'&amp;`;

/** @param {import("playwright-core").Page} page */
async function assertNoMarkup(page) {
  assert.equal(await page.locator("main img, main b, dialog img, dialog b").count(), 0);
}

test("markup in a command, its output, a type's name and a refusal is shown as written", async (t) => {
  // Real processes, which end at once.
  const type = `instance_types = [{ name = ${JSON.stringify(MARKUP)}, resources.memory = "256m" }]`;
  const { server, page } = await setUp(t, type);
  await signIn(page, server);
  const dialog = page.getByRole("dialog");
  await page.getByRole("button", { name: "New cluster" }).click();
  await dialog.getByLabel("Name").fill(MARKUP);
  await shows(dialog, "Give it a name of letters");
  await dialog.getByLabel("Name").fill("noisy");
  await dialog.getByLabel("A command").check();
  const quoted = `'${MARKUP.replaceAll("'", "'\\''")}\u202e'`;
  await dialog.getByLabel("Command", { exact: true }).fill(`sh -c 'printf "%s\\033[2J" "$0"; exit 3' ${quoted}`);
  await dialog.getByLabel("Workers").fill("1");
  await dialog.getByLabel("Memory each").fill("64m");
  await dialog.getByLabel("Tenant").fill("<b>bold</b>");
  await shows(dialog, "<b>bold</b>");
  await assertNoMarkup(page);
  await dialog.getByLabel("Tenant").fill("");
  await shows(dialog, "would launch 1 instance");
  await page.keyboard.press("Enter");

  const row = clusterRow(page, "noisy");
  await shows(row, "noisy failed");
  await row.locator("summary").click();
  await shows(row, `${MARKUP}\ufffd\ufffd[2J`);
  await shows(panel(page, "Events"), MARKUP);
  await tabTo(page.getByRole("listbox"));
  await shows(panel(page, "Instance"), MARKUP);
  assert((await chosen(page)).includes(MARKUP));
  await assertNoMarkup(page);
});

test("only http and https become links, and the policy would stop markup all the same", async (t) => {
  const { server, page } = await setUp(t);
  await server.up("etl", { spark: { workers: 1 } });
  // The server lets no such name or URL through, so its answer is changed on the way.
  const { items } = await server.call("GET", "clusters");
  Object.assign(items[0], { name: MARKUP, tenant: MARKUP, state: "queued", reason: MARKUP });
  Object.assign(items[0].spark, { master_url: MARKUP });
  await page.route("**/v1/clusters/*/ui", (route) =>
    route.fulfill({ json: { url: "javascript:document.title=1//http://" } }),
  );
  await page.route("**/v1/clusters", (route) => route.fulfill({ json: { items, next: null } }));
  await signIn(page, server);
  await shows(panel(page, "Clusters"), `${MARKUP} queued`);
  const opened = page.waitForEvent("popup");
  const answered = page.waitForResponse("**/ui");
  await page.getByRole("button", { name: `Spark UI ${MARKUP}` }).click();
  await answered;
  await page.getByRole("button", { name: `Stop ${MARKUP}` }).click();
  await shows(page.getByRole("dialog"), `Stop ${MARKUP}?`);
  assert.equal(await (await opened).title(), "");
  await assertNoMarkup(page);

  // In a tab of its own, since to break the policy is a fault in the other.
  const other = await page.context().browser()?.newPage();
  const policy = (await other?.goto(server.url))?.headers()["content-security-policy"];
  assert.match(policy ?? "", /^default-src 'none';/);
  assert.doesNotMatch(policy ?? "", /unsafe|\*|:/);
  await assert.rejects(async () => other?.evaluate("document.body.innerHTML = '<b>bold</b>'"), /TrustedHTML/);
});
