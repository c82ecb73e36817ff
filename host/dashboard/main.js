// Signs in, and connects the server's data to the panels.

import { Api, explain, isRefusal } from "./api.js";
import { openScale, openStop } from "./change.js";
import { ClusterList, hasEnded } from "./clusters.js";
import { keepColours } from "./colours.js";
import { openCreate } from "./create.js";
import { byId, find, render } from "./dom.js";
import { showEvents } from "./events.js";
import { FleetPanel } from "./fleet.js";
import { moment, sentence } from "./format.js";
import { showOverview } from "./overview.js";
import { showQueue } from "./queue.js";
import { checkToken, redeemLink, storedToken, storeToken } from "./session.js";
import { showTenants } from "./tenants.js";
import { startTheme } from "./theme.js";
import { Watch } from "./watch.js";

/** @import { Summary } from "./types.js" */

/** In the fragment, so that it lasts through the reload that clears the page. */
const REFUSED = "#refused";

/** @type {Api | null} */
let api = null;
/** @type {Watch | null} */
let watch = null;
/** @type {string | null} */
let lastHeard = null;
let drawsAnySize = false;

const refresh = () => watch?.refresh();
const fleet = new FleetPanel();
const clusters = new ClusterList({
  highlight: (owner) => fleet.picture.highlight(owner),
  scale: (cluster) => api && openScale(api, cluster, refresh),
  stop: (cluster) => api && openStop(api, cluster, refresh),
});

/** @param {Summary} summary */
function showSummary(summary) {
  lastHeard = new Date().toISOString();
  const live = summary.clusters.filter((cluster) => !hasEnded(cluster)).map((cluster) => cluster.name);
  keepColours(new Set([...live, ...summary.jobs.map((job) => `job.${job.name}`), ...fleet.owners()]));
  showOverview(summary);
  clusters.show(summary);
  showQueue(summary);
  showTenants(summary);
  byId("create").onclick = () => api && openCreate(api, summary, refresh);
}

/** @param {unknown} error */
function showConnection(error) {
  if (isRefusal(error, 401)) return signOut(REFUSED);
  const since = lastHeard ? ` What you see is from ${moment(lastHeard)}.` : "";
  document.body.classList.toggle("is-stale", Boolean(error));
  render(byId("connection"), error ? "Disconnected" : "Live");
  render(byId("trouble"), Boolean(error) && `${sentence(explain(error))} Trying again.${since}`);
}

/** A tab that nobody sees asks for nothing, and holds none of the browser's few connections. */
function watchIfSeen() {
  watch?.stop();
  if (!api || document.hidden) return;
  const listener = {
    summary: showSummary,
    fleet: fleet.show.bind(fleet),
    largeFleet: () => fleet.offer(drawAnySize),
    events: showEvents,
    trouble: showConnection,
  };
  watch = new Watch(api, listener, drawsAnySize);
}

function drawAnySize() {
  drawsAnySize = true;
  watchIfSeen();
}

/** @param {string} token */
function signIn(token) {
  storeToken(token);
  api = new Api(token);
  document.body.dataset.view = "dashboard";
  watchIfSeen();
}

/** Loads the page again, so that nothing of this token's is left for the next. */
function signOut(fragment = "") {
  watch?.stop();
  storeToken(null);
  history.replaceState(null, "", location.pathname + fragment);
  location.reload();
}

/** @param {string | false} problem */
function askForToken(problem) {
  const [form, input] = [find("sign-in-form", HTMLFormElement), find("token", HTMLInputElement)];
  history.replaceState(null, "", location.pathname);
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

startTheme(() => fleet.picture.recolour());
byId("sign-out").onclick = () => signOut();
document.addEventListener("visibilitychange", watchIfSeen);
// A new link that is pasted into this tab differs only in its fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());

let problem = location.hash === REFUSED && "the server no longer takes this tab's token";
const linked = await redeemLink().catch((error) => {
  problem = explain(error);
});
const token = linked ?? storedToken();
if (token) signIn(token);
else askForToken(problem);
