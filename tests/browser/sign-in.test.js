// Getting in and out, and what each kind of token gets.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chosen, clusterRow, panel, setUp, shows, signIn, tabTo, visit } from "./browser.js";
import { SIM, workers } from "./server.js";

test("a link signs in once, and a pasted token does too", async (t) => {
  const { server, page } = await setUp(t);
  const [link, form] = [await server.link(), page.locator("#sign-in")];
  await page.goto(link);
  await shows(page.locator("#connection"), "Live");
  assert.equal(page.url(), `${server.url}/`);
  await page.reload();
  await shows(panel(page, "Clusters"), "No clusters yet");
  await shows(panel(page, "Fleet"), "No instances yet");
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });

  await page.getByRole("button", { name: "Sign out" }).click();
  await shows(form, "paste a token");
  await page.goto(link);
  await shows(form, "This link has been used");
  for (const [token, problem] of Object.entries({ wrong: "The token is wrong", "tök en": "only ASCII" })) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await shows(form, problem);
  }
  await page.getByLabel("Token").fill(` ${server.token} `);
  await page.keyboard.press("Enter");
  await shows(page.locator("#who"), "admin");
  await visit(page, "runs?state=failed");
  for (const signInAgain of [
    () => server.link().then((fresh) => page.goto(fresh)),
    () =>
      page
        .getByLabel("Token")
        .fill(server.token)
        .then(() => page.keyboard.press("Enter")),
  ]) {
    await page.getByRole("button", { name: "Sign out" }).click();
    await shows(form, "paste a token");
    await signInAgain();
    await shows(page.locator("#page"), "Nothing matches");
    assert.equal(page.url(), `${server.url}/#/runs?state=failed`);
  }
  assert(!server.read("server.log").includes(server.token));
});

test("a token sees and is offered only what it may, until it is revoked", async (t) => {
  // Fewer requests than the page would like to make.
  const { server, page } = await setUp(
    t,
    `${SIM}tenants.red = { request_burst = 3, requests_per_second = 5 }\ntenants.blue = {}`,
  );
  await server.up("red-app", workers(3, "20g", { tenant: "red" }));
  await server.up("blue-app", workers(2, "60g", { tenant: "blue" }));

  await signIn(page, server, await server.berth(["tokens", "create", "watcher", "--role", "read-only"]));
  await shows(page.locator("#who"), "watcher · read-only");
  await shows(panel(page, "Fleet"), "100% of memory reserved");

  assert.equal(await page.getByRole("button", { name: /^(New cluster|Scale|Stop)/ }).count(), 0);

  await signIn(page, server, await server.berth(["tokens", "create", "rita", "--tenant", "red"]));
  await shows(panel(page, "Your containers"), "on 1 instance");
  await shows(clusterRow(page, "red-app"), "Scale Stop");
  await shows(panel(page, "Events"), "red-app is running");
  await tabTo(page.getByRole("listbox"));
  assert.equal(await chosen(page), "node-1, 3 containers of red-app");
  assert.doesNotMatch(await page.content(), /blue/);
  await shows(page.locator("#connection"), "Live");

  await server.berth(["tokens", "revoke", "rita"]);
  await shows(page.locator("#sign-in"), "no longer takes");
  assert.doesNotMatch(await page.content(), /red-app/);
});
