// What is drawn, in both themes and at 10,000 instances.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertAccessible,
  background,
  chosen,
  chosenPixels,
  clusterRow,
  panel,
  setUp,
  shows,
  signIn,
  tabTo,
} from "./browser.js";
import { eventually, fillLargeFleet, SIM, workers } from "./server.js";

/** @param {string[]} pixels @param {string} colour */
const partOf = (pixels, colour) => pixels.filter((pixel) => pixel === colour).length / pixels.length;

test("a bar is filled by its containers in their clusters' colours, in light and in dark", async (t) => {
  const { server, page } = await setUp(t, SIM, { colorScheme: "light" });
  await server.up("half", workers(1, "30g"));
  await server.up("quarter", workers(1, "15g"));
  await server.kill();
  await server.start(SIM.replace('provider.kind = "sim"', 'provider = { kind = "sim", boot_time = "9m" }'));
  await server.up("later", workers(1, "60g"), "starting");
  await signIn(page, server);
  await shows(panel(page, "Fleet"), "1 booting");
  await shows(clusterRow(page, "later"), "to boot");
  /** @param {string} name */
  const colourOf = (name) => background(clusterRow(page, name).locator(".swatch"));

  const seen = new Set();
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    await tabTo(page.getByRole("listbox"));
    await page.keyboard.press("Home");
    const label = "node-1, ready, standard, 45 GiB of 60 GiB, 1 container of half, 1 container of quarter";
    assert.equal(await chosen(page), label);
    await shows(panel(page, "Instance"), /half-worker-\S+ worker · 30 GiB · running/);
    const [half, quarter] = [await colourOf("half"), await colourOf("quarter")];
    await eventually(async () => {
      const pixels = await chosenPixels(page);
      assert.deepEqual([partOf(pixels, half).toFixed(1), (2 * partOf(pixels, quarter)).toFixed(1)], ["0.5", "0.5"]);
    });
    seen.add(half).add(quarter);

    await page.keyboard.press("ArrowRight");
    assert.match(await chosen(page), /^node-2, booting/);
    assert.equal(partOf(await chosenPixels(page), await colourOf("later")), 0, "it does not look as if it ran");
    await assertAccessible(page);
    await page.getByRole("button", { name: "New cluster" }).click();
    await assertAccessible(page);
    await page.keyboard.press("Escape");
  }
  assert.equal(seen.size, 4);

  await page.locator("#canvas").click({ position: { x: 30, y: 35 } });
  await page.getByRole("button", { name: "Highlight quarter" }).click();
  const pixels = await chosenPixels(page);
  assert(partOf(pixels, await colourOf("half")) === 0 && partOf(pixels, await colourOf("quarter")) > 0.2);

  await page.getByLabel("Fill the bars by").selectOption("cpus");
  await shows(panel(page, "Fleet"), "0% of cpus reserved");
  assert.equal(partOf(await chosenPixels(page), await colourOf("quarter")), 0, "it has asked for none");

  const dark = await background(page.locator("body"));
  await page.getByRole("button", { name: "Switch to the light theme" }).click();
  await page.reload();
  await page.getByRole("button", { name: "Switch to the dark theme" }).waitFor();
  assert.notEqual(await background(page.locator("body")), dark);

  await page.setViewportSize({ width: 320, height: 700 });
  await shows(panel(page, "Fleet"), "1 booting");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, "nothing sticks out");
  await page.locator("#canvas").click({ position: { x: 30, y: 35 } });
  const details = await panel(page, "Instance").boundingBox();
  assert(details && details.y >= 0 && details.y + details.height <= 701, "the chosen instance's details are in view");
});

test("each of 10,000 instances is drawn, and can be reached by keyboard", async (t) => {
  const { server, page } = await setUp(t);
  await fillLargeFleet(server);
  let readings = 0;
  page.on("request", (request) => request.url().endsWith("/v1/instances") && readings++);
  await signIn(page, server);
  await shows(page.locator("#figures"), /Instances 10,000 .* Containers 20,000/);
  await shows(panel(page, "Fleet"), "100% of memory reserved");
  const picture = page.getByRole("listbox");
  assert(await picture.evaluate((view) => view.scrollHeight <= view.clientHeight), "all are in view at once");
  assert((await page.locator("*").count()) < 1500, "instances are not elements");

  await tabTo(picture);
  await page.keyboard.press("End");
  const last = await background(clusterRow(page, "large-9").locator(".swatch"));
  for (const zoom of ["0", "+".repeat(12)]) {
    await page.keyboard.type(zoom);
    assert.match(await chosen(page), /^node-10000, .* 2 containers of large-9$/);
    await eventually(async () => assert(partOf(await chosenPixels(page), last) > 0.9));
  }
  assert(await picture.evaluate((view) => view.scrollTop > 100_000));
  await page.keyboard.press("ArrowLeft");
  assert.match(await chosen(page), /^node-9999, /);

  await tabTo(page.getByLabel("Find instances"));
  await page.keyboard.type("large-6");
  await shows(panel(page, "Fleet"), "200 of 10,000");
  await tabTo(picture);
  assert.match(await chosen(page), /^node-7001, /);

  for (let polls = 0; polls < 2; polls++) await page.waitForResponse("**/v1/cost");
  assert.equal(readings, 1, "a fleet that does not change is not read again");
});

test("a larger fleet is read only when the user asks", async (t) => {
  const { server, page } = await setUp(t);
  await server.up("huge", workers(30_000, "1g"));
  let readings = 0;
  page.on("request", (request) => /\/v1\/(instances|containers)/.test(request.url()) && readings++);
  await signIn(page, server);
  await shows(page.locator("#figures"), /Instances 500 .* Containers 30,000/);
  await shows(panel(page, "Fleet"), "takes a while to read");
  assert.equal(readings, 0);
  await page.getByRole("button", { name: "Draw the fleet" }).click();
  await shows(panel(page, "Fleet"), "100% of memory reserved");
});

test("a cluster's instances can be told from those of one whose name begins the same", async (t) => {
  const { server, page } = await setUp(t);
  await server.up("etl", workers(1, "60g"));
  await server.up("etl-2", workers(2, "60g"));
  await signIn(page, server);
  await page.getByRole("link", { name: "etl", exact: true }).click();
  await page.getByRole("link", { name: "Show in the fleet" }).click();
  await shows(page.locator("#fleet-note"), "1 of 3");
  await page.reload();
  await shows(page.locator("#fleet-note"), "1 of 3");
});
