// Where the token comes from, and where it is kept: in this tab alone, and never in a URL or a cookie.

import { Api, isRefusal, Refusal } from "./api.js";

const KEY = `berth-token:${location.pathname}`;

/** A browser can be set to refuse storage. The token then lasts until the page is loaded again. */
export function storedToken() {
  try {
    return sessionStorage.getItem(KEY);
  } catch {
    return null;
  }
}

/** @param {string | null} token */
export function storeToken(token) {
  try {
    if (token) sessionStorage.setItem(KEY, token);
    else sessionStorage.removeItem(KEY);
  } catch {}
}

/** The token that the link from `berth ui` stands for, if the page was opened with one. @returns {Promise<string | null>} */
export async function redeemLink() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return null;
  history.replaceState(null, "", location.pathname + (history.state?.page ?? ""));
  return (await new Api().call("POST", "tickets/redeem", { ticket })).token;
}

/** Throws unless the server takes what was pasted. @param {string} text */
export async function checkToken(text) {
  const token = text.trim();
  if (!/^[!-~]+$/.test(token)) throw new Refusal(401, "a token has only ASCII letters, digits and punctuation", 0);
  await new Api(token).call("GET", "status").catch((error) => {
    // Only a token that is known has a limit to be over.
    if (!isRefusal(error, 429)) throw error;
  });
  return token;
}
