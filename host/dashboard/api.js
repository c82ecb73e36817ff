// Calls the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

/** After this, a server that has not answered counts as gone. */
const PATIENCE_MS = 30_000;

/** The server has answered, with a problem document. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail @param {number} retryAfterMs */
  constructor(status, detail, retryAfterMs) {
    super(detail);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The server has taken a request, and keeps it waiting. */
export class Silence extends Error {}

/** @param {unknown} error @param {number} status @returns {error is Refusal} */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Silence) return "the server is not answering";
  return error instanceof Refusal ? error.message : "the server cannot be reached";
}

/** Ends early, and quietly, on the signal. @param {number} ms @param {AbortSignal} signal @returns {Promise<void>} */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}

/** For a template, whose values are escaped. @param {TemplateStringsArray} parts @param {(string | number)[]} values */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export class Api {
  #token;

  /** @param {string} [token] */
  constructor(token) {
    this.#token = token;
  }

  /** @param {string} route @param {RequestInit} options */
  async open(route, options) {
    const headers = new Headers(options.body ? { "content-type": "application/json" } : {});
    if (this.#token) headers.set("authorization", `Bearer ${this.#token}`);
    const response = await fetch(`v1/${route}`, { ...options, headers, cache: "no-store" });
    if (response.ok) return response;
    const problem = await response.json().catch(() => null);
    const detail = problem?.detail ?? `the server answered with status ${response.status}`;
    throw new Refusal(response.status, detail, 1000 * (Number(response.headers.get("retry-after")) || 1));
  }

  /** @param {string} method @param {string} route @param {object} [body] @param {AbortSignal} [stop] */
  async call(method, route, body, stop) {
    const timeout = AbortSignal.timeout(PATIENCE_MS);
    const signal = stop ? AbortSignal.any([stop, timeout]) : timeout;
    return (await this.open(route, { method, body: JSON.stringify(body), signal })).json();
  }

  /** Keeps to the tenant's limits, by waiting as long as the server asks. @param {string} route @param {AbortSignal} stop */
  async get(route, stop) {
    for (;;) {
      try {
        return await this.call("GET", route, undefined, stop);
      } catch (error) {
        if (!isRefusal(error, 429)) throw error;
        await sleep(error.retryAfterMs, stop);
      }
    }
  }

  /** Every page, one after the other. @param {string} route @param {AbortSignal} stop */
  async list(route, stop) {
    let page = await this.get(route, stop);
    const items = page.items;
    while (page.next) {
      page = await this.get(`${route}${route.includes("?") ? "&" : "?"}cursor=${encodeURIComponent(page.next)}`, stop);
      items.push(...page.items);
    }
    return items;
  }
}
