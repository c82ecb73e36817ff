// Chromium, and what every test of the page checks whatever else it does.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { eventually, PATIENCE_MS, Server, SIM } from "./server.js";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

export const WINDOW = { width: 1440, height: 900 };

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.BERTH_TEST_CHROMIUM ?? onPath.find(existsSync);
  assert(executablePath, "put `chromium` on the PATH, or name the browser in BERTH_TEST_CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * A server and a blank tab, which end with the test. It fails if the page throws, breaks its own policy, shows an alert,
 * calls another origin, or puts the token in a URL.
 * @param {import("node:test").TestContext} test @param {BrowserContextOptions} [options]
 */
export async function setUp(test, config = SIM, options = {}) {
  const [server, browser] = [new Server(), await launch()];
  /** @type {string[]} */
  const faults = [];
  test.after(async () => {
    await Promise.all([browser.close(), server.remove()]);
    assert.deepEqual(faults, []);
  });
  const [page] = await Promise.all([browser.newPage({ viewport: WINDOW, ...options }), server.start(config)]);
  const token = server.token;
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => faults.push(`an alert: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => {
    const url = request.url();
    if (!url.replace(/^blob:/, "").startsWith(`${server.url}/`) || url.includes(token))
      faults.push(`a request for ${url}`);
  });
  return { server, page };
}

/** Follows a link from `berth ui`, and waits for the first data. @param {Page} page @param {Server} server */
export async function signIn(page, server, token = server.token) {
  await page.goto("about:blank");
  await page.goto(await server.link(token));
  await page.locator("#figures dd").first().waitFor();
}

/** @param {Page} page @param {string} name */
export const panel = (page, name) => page.getByRole("region", { name, exact: true });

/** @param {Page} page @param {string} name */
export const clusterRow = (page, name) => page.locator(`#clusters li[data-key="${name}"]`);

/** Waits for visible text. @param {Locator} where @param {string | RegExp} text */
export function shows(where, text) {
  return eventually(async () => {
    assert(await where.isVisible(), `${where} is not visible`);
    const found = (await where.innerText()).replace(/\s+/g, " ");
    assert(typeof text === "string" ? found.includes(text) : text.test(found), `${text} is not in: ${found}`);
  });
}

/** @param {Locator} target */
export const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);

/** Presses Tab until the focus is there. @param {Locator} target */
export async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; !(await hasFocus(target)); presses++) {
    assert(presses < 80, `Tab never reaches ${target}`);
    await target.page().keyboard.press("Tab");
  }
}

/** What a screen reader would say of the chosen instance. @param {Page} page */
export async function chosen(page) {
  const id = await page.getByRole("listbox", { name: "Instances" }).getAttribute("aria-activedescendant");
  return (await page.locator(`#${id}`).getAttribute("aria-label")) ?? "";
}

/** The colours drawn across the middle of the chosen bar, pixel by pixel, as "rgb(…)" if opaque. @param {Page} page */
export function chosenPixels(page) {
  return page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    const [canvas, ring] = [document.querySelector("canvas"), document.querySelector("[role=option]")];
    if (!canvas || !ring) throw new Error("there is no picture");
    const [frame, { x, y, width, height }] = [canvas.getBoundingClientRect(), ring.getBoundingClientRect()];
    const data = canvas.getContext("2d")?.getImageData(x - frame.x, y - frame.y + height / 2, width, 1).data ?? [];
    return Array.from({ length: width }, (_, at) => {
      return data[4 * at + 3] === 255 ? `rgb(${data.slice(4 * at, 4 * at + 3).join(", ")})` : "faint";
    });
  });
}

/** @param {Locator} target */
export const background = (target) => target.evaluate((element) => getComputedStyle(element).backgroundColor);

/** Checks contrast, names and roles by the rules of WCAG 2.2 AA. @param {Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const options = { runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"] };
  /** @type {axe.AxeResults} */
  const { violations } = await page.evaluate(`axe.run(${JSON.stringify(options)})`);
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(found, []);
}

/** Goes to one of the dashboard's pages, and returns its body once that has been read. @param {Page} page @param {string} address */
export async function visit(page, address) {
  await page.goto(`${page.url().split("#")[0]}#/${address}`);
  await page.locator("#page h2").waitFor();
  return page.locator("main.signed-in");
}

/** Presses a button, reads what its dialog says, and agrees. @param {Page} page @param {string} name @param {string | RegExp} warning */
export async function act(page, name, warning) {
  await page.getByRole("button", { name, exact: true }).click();
  await shows(page.getByRole("dialog").getByRole("status"), warning);
  await page.getByRole("dialog").locator("[type=submit]").click();
}

/** The text of the first cell of each row. @param {Page} page @param {string[]} names */
export function lists(page, names) {
  return eventually(async () => assert.deepEqual(await page.locator(".list tbody .name").allInnerTexts(), names));
}
