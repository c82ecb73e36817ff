// Measures the figures in docs/how-to/dashboard.md. Linux only.

import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, shows, signIn, tabTo, WINDOW } from "./browser.js";
import { fillLargeFleet, Server, SIM } from "./server.js";

const PERIOD_MS = 30_000;
const [server, browser] = [new Server(), await launch()];

/** The CPU time of the thread that makes every decision, in ms. */
function kernelTime() {
  const threads = readdirSync(`/proc/${server.pid}/task`).map((thread) => `/proc/${server.pid}/task/${thread}`);
  const kernel = threads.find((thread) => readFileSync(`${thread}/comm`, "utf8").trim() === "kernel");
  return Number.parseInt(readFileSync(`${kernel}/schedstat`, "utf8"), 10) / 1e6;
}

/** @param {number[]} times */
function spread(times) {
  times.sort((one, other) => one - other);
  return `${times[times.length >> 1]?.toFixed(1)} ms, at worst ${times.at(-1)?.toFixed(1)}`;
}

/** @param {string} name @param {boolean} isBusy Whether a cluster is resized five times a second. */
async function measureServer(name, isBusy) {
  const [began, before, waits] = [performance.now(), kernelTime(), /** @type {number[]} */ ([])];
  while (performance.now() - began < PERIOD_MS) {
    const asked = performance.now();
    if (isBusy) await server.call("PATCH", "clusters/large-9/groups/worker", { count: 1 + (waits.length % 2) });
    waits.push(performance.now() - asked);
    await sleep(200);
  }
  const share = (100 * (kernelTime() - before)) / (performance.now() - began);
  console.log(`${name}: ${share.toFixed(1)}% of the kernel thread${isBusy ? `; a resize takes ${spread(waits)}` : ""}`);
}

/** The requests that the page makes. @param {string} name @param {string[]} paths */
async function measureReading(name, paths) {
  const times = [];
  for (let turn = 0; turn < 5; turn++) {
    const before = kernelTime();
    for (const path of paths) {
      let { next } = await server.call("GET", path);
      while (next) ({ next } = await server.call("GET", `${path}?cursor=${next}`));
    }
    times.push(kernelTime() - before);
  }
  console.log(`${name}, on the kernel thread: ${spread(times)}`);
}

try {
  await fillLargeFleet(await server.start(SIM));
  await measureReading("Reading the fleet", ["instances", "containers"]);
  await measureReading("Reading the rest", [
    "status",
    "clusters",
    "jobs?ended=false",
    "runs?ended=false",
    "tenants",
    "cost",
  ]);
  await measureServer("Quiet, no page", false);
  await measureServer("Changing, no page", true);

  const page = await browser.newPage({ viewport: WINDOW });
  await signIn(page, server);
  const began = performance.now();
  await shows(page.locator("#fleet-note"), "reserved");
  console.log(`From the figures to the picture: ${(performance.now() - began).toFixed(0)} ms`);

  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const pageTime = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? Number.NaN);
  };
  /** The CPU time of the page's thread, up to the frame after each step. @param {string} name @param {() => Promise<unknown>} step */
  const measurePage = async (name, step) => {
    const times = [];
    for (let turn = 0; turn < 30; turn++) {
      const before = await pageTime();
      await step();
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
      times.push((await pageTime()) - before);
    }
    console.log(`${name}: ${spread(times)}`);
  };
  await tabTo(page.getByRole("listbox"));
  await measurePage("An arrow key", () => page.keyboard.press("ArrowRight"));
  await measurePage("Drawing all 10,000", () => page.keyboard.press("0"));
  await page.keyboard.type("++++++");
  await measurePage("Scrolling by a page, zoomed in", () => page.keyboard.press("PageDown"));
  await page.keyboard.press("0");
  await page.getByLabel("Find instances").fill("node-");
  await page.keyboard.type("1");
  let typed = 0;
  await measurePage("A key in the search", () => page.keyboard.press(typed++ % 2 ? "1" : "Backspace"));
  await page.getByLabel("Find instances").fill("");

  await measureServer("Quiet, page open", false);
  const before = await pageTime();
  await measureServer("Changing, page open", true);
  console.log(`Meanwhile: ${((100 * ((await pageTime()) - before)) / PERIOD_MS).toFixed(1)}% of the page's thread`);
} finally {
  await Promise.all([browser.close(), server.remove()]);
}
