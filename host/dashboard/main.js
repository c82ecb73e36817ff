// Signs in, and shows the page that the address names.

import { createCluster } from "./actions/create.js";
import { Api, explain, isRefusal, Refusal, Silence } from "./api.js";
import { byId, find, h, link, render } from "./dom.js";
import { joined, moment, sentence } from "./format.js";
import { Live } from "./live.js";
import { Output } from "./output.js";
import { Overview } from "./pages/overview.js";
import { empty, heading, withCode } from "./parts.js";
import { currentRoute, href, onParams } from "./router.js";
import { SECTIONS } from "./sections.js";
import { checkToken, redeemLink, storedToken, storeToken } from "./session.js";
import { startTheme } from "./theme.js";

/** @import { Child } from "./dom.js" */
/** @import { Context, Status } from "./types.js" */

const PAGE_EVERY_MS = 1500;
/** To search a list, the server goes through all of it. So an open page takes at most a fifth of its time. */
const REST_FACTOR = 4;

/** @type {Api | null} */
let api = null;
/** @type {Live | null} */
let live = null;
/** @type {Status | null} */
let status = null;
/** @type {string | null} */
let lastHeard = null;
let isNewPage = false;
const [overview, output] = [new Overview(), new Output()];

/** @param {Status} status */
function showStatus({ actor, role, tenant, provider, runtime, version, orphans, warnings }) {
  render(byId("server"), joined(`provider ${provider}`, `runtime ${runtime}`, `v${version}`));
  render(byId("who"), joined(actor, tenant && `tenant ${tenant}`, role !== "tenant" && role !== actor && role));
  byId("create").hidden = role === "read-only";
  const unknown = "the provider lists instances that are ours, but not in the journal; `berth status` names them";
  const all = [...warnings, ...(orphans.length > 0 ? [unknown] : [])];
  render(byId("warnings"), ...all.map((warning) => h("span", { class: "notice" }, ...withCode(sentence(warning)))));
}

/** @param {Status} status */
function showSections(status) {
  const open = [...SECTIONS].filter(([, section]) => section.admits?.(status) ?? true);
  const current = currentRoute().section;
  render(
    byId("sections"),
    ...open.map(([name, { title }]) =>
      h("a", { href: href(name), "data-key": name, "aria-current": name === current && "page" }, title),
    ),
  );
}

/** @param {unknown} error */
function showConnection(error) {
  if (isRefusal(error, 401)) return signOut(true);
  const since = lastHeard ? ` What you see is from ${moment(lastHeard)}.` : "";
  document.body.classList.toggle("is-stale", Boolean(error));
  render(byId("connection"), error instanceof Silence ? "Stale" : error ? "Disconnected" : "Live");
  render(byId("trouble"), Boolean(error) && `${sentence(explain(error))} Trying again.${since}`);
}

/** @param {Context} context @param {string} section @param {string} name @returns {Promise<Child[]>} */
async function read(context, section, name) {
  const { title = "Fleet", all, one } = SECTIONS.get(section) ?? {};
  /** @param {string} text */
  const instead = (text) => [
    heading(name || (all ? title : "No such page"), null),
    h(
      "div",
      { class: "panel" },
      empty(
        ...withCode(text),
        h("br", {}),
        link(href(name && all ? section : ""), `Go to ${name && all ? title : "Fleet"}`),
      ),
    ),
  ];
  try {
    return (
      (name ? await one?.(context, name) : await all?.(context)) ??
      instead("The dashboard has no page at this address.")
    );
  } catch (error) {
    if (!(error instanceof Refusal && [400, 403, 404, 422].includes(error.status))) throw error;
    context.output(null);
    return instead(sentence(error.message));
  }
}

/** @param {Api} api @param {Live} live @param {Status} first */
function startPage(api, live, first) {
  const { section, name, params } = currentRoute();
  /** @type {Context} */
  const context = {
    api,
    params,
    stopped: live.stopped,
    get status() {
      return status ?? first;
    },
    get: (route) => api.get(route, live.stopped),
    refresh: () => watch(),
    output: (log, chooser) => live.stopped.aborted || output.show(api, log, chooser),
  };
  showSections(first);
  byId("create").onclick = () => createCluster(context);
  if (section === "") return overview.watch(context, live);
  const show = async () => {
    const parts = await read(context, section, name);
    if (live.stopped.aborted) return;
    render(byId("page"), ...parts);
    byId("page").ariaBusy = null;
    // So that a screen reader says where it is, and Tab goes on from there.
    if (isNewPage) byId("page").querySelector("h2")?.focus({ preventScroll: true });
    isNewPage = false;
  };
  live.poll(show, PAGE_EVERY_MS, REST_FACTOR);
}

/** Reads everything afresh. A tab that nobody sees asks for nothing, and holds none of the browser's few connections. */
function watch() {
  live?.stop();
  if (!api || document.hidden) return;
  const [own, current] = [api, new Live(api, showConnection)];
  live = current;
  if (status) startPage(own, current, status);
  current.watchStatus((latest) => {
    const isFirst = !status;
    [status, lastHeard] = [latest, new Date().toISOString()];
    showStatus(latest);
    if (isFirst) startPage(own, current, latest);
  });
}

function navigate() {
  const { section, name } = currentRoute();
  document.title = joined(name, section && SECTIONS.get(section)?.title, "Berth");
  document.body.dataset.page = section ? "other" : "overview";
  byId("page").replaceChildren(empty("Reading…"));
  if (api) output.show(api, null);
  scrollTo(0, 0);
  watch();
}

/** @param {string} token */
function signIn(token) {
  storeToken(token);
  api = new Api(token);
  document.body.dataset.view = "dashboard";
  navigate();
}

/** Loads the page again, so that nothing of this token's is left for the next. */
function signOut(wasRefused = false) {
  live?.stop();
  storeToken(null);
  history.replaceState({ wasRefused }, "");
  location.reload();
}

/** @param {string | false} problem */
function askForToken(problem) {
  const [form, input] = [find("sign-in-form", HTMLFormElement), find("token", HTMLInputElement)];
  history.replaceState(null, "");
  document.body.dataset.view = "sign-in";
  render(byId("sign-in-problem"), problem && sentence(problem));
  input.focus();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      signIn(await checkToken(input.value));
      form.reset();
    } catch (error) {
      askForToken(explain(error));
    }
  };
}

startTheme(() => overview.fleet.picture.recolour());
byId("sign-out").onclick = () => signOut();
document.addEventListener("visibilitychange", watch);
onParams(() => {
  byId("page").ariaBusy = "true";
  watch();
});
addEventListener("hashchange", ({ oldURL }) => {
  isNewPage = true;
  if (!location.hash.startsWith("#ticket=")) return navigate();
  // A link from `berth ui` that is pasted into this tab leads back to the page that it was on.
  history.replaceState({ page: new URL(oldURL).hash }, "");
  location.reload();
});

let problem = history.state?.wasRefused === true && "the server no longer takes this tab's token";
const linked = await redeemLink().catch((error) => {
  problem = explain(error);
});
const token = linked ?? storedToken();
if (token) signIn(token);
else askForToken(problem);
