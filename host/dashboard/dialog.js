// Asks before an action. Nothing is done until what it will do has been shown, for the form as it stands.

import { explain, Refusal } from "./api.js";
import { byId, find, focusNearest, h, lineage, render } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Child } from "./dom.js" */

/** @typedef {(name: string) => string} Values Gives a field's text, trimmed. */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} verb On the button.
 * @property {boolean} [isDanger] Then Enter alone backs out.
 * @property {boolean} [isOnce] Then a second try would do it twice.
 * @property {Child[]} [fields]
 * @property {(values: Values) => string | Promise<string>} preview Says what will happen.
 * @property {(values: Values) => Promise<string | undefined>} submit Gives what to announce.
 */

/** Something in a form that is not worth sending. */
export class Mistake extends Error {
  /** @param {string} field @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

const NOTICE_MS = 5000;
/** A preview is asked for once the typing has paused for this long. */
const PAUSE_MS = 300;
let noticeTimer = 0;

/** @param {string | undefined} text */
export function announce(text) {
  render(byId("toast"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => render(byId("toast")), NOTICE_MS);
}

/** With a place for its mistakes. @param {string} label @param {HTMLElement} input It has a `name`. */
export function field(label, input) {
  const id = `field-${input.getAttribute("name")}`;
  input.id = id;
  input.setAttribute("aria-describedby", `${id}-mistake`);
  const mistake = h("p", { id: `${id}-mistake`, class: "mistake", role: "alert" });
  return h("div", { class: "field" }, h("label", { for: id }, label), input, mistake);
}

/** @param {string} title @param {Child[]} body @param {HTMLElement[]} buttons */
function open(title, body, ...buttons) {
  const [dialog, opener] = [find("dialog", HTMLDialogElement), lineage(document.activeElement)];
  const form = document.createElement("form");
  Object.assign(form, { autocomplete: "off", spellcheck: false, noValidate: true });
  render(form, h("h2", { id: "dialog-title" }, title), ...body, h("footer", {}, ...buttons));
  dialog.close();
  dialog.replaceChildren(form);
  // The button that opened it may have gone meanwhile.
  dialog.onclose = () => {
    if (dialog.open) return;
    dialog.replaceChildren();
    if (!opener[0]?.isConnected) focusNearest(opener);
  };
  dialog.showModal();
  return form;
}

const close = () => find("dialog", HTMLDialogElement).close();

/** Shows a text that is meant for copying. @param {string} title @param {string} note @param {string} text */
export function reveal(title, note, text) {
  const input = h("input", { name: "text", class: "code", readonly: true, value: text });
  const form = open(title, [field(note, input)], h("button", { type: "submit", class: "primary" }, "Done"));
  form.method = "dialog";
  if (input instanceof HTMLInputElement) input.select();
}

/** @param {Question} question @returns {HTMLFormElement} */
export function ask({ title, verb, isDanger, isOnce, fields = [], preview, submit }) {
  const [note, problem] = [
    h("p", { class: "note", role: "status" }),
    h("p", { class: "notice problem", role: "alert" }),
  ];
  const form = open(
    title,
    [...fields, note, problem],
    h("button", { type: "button", autofocus: isDanger && fields.length === 0, onclick: close }, "Back"),
    h(
      "button",
      { type: "submit", class: isDanger ? "primary danger" : "primary", autofocus: !isDanger && fields.length === 0 },
      verb,
    ),
  );
  /** @type {Values} */
  const values = (name) => String(new FormData(form).get(name) ?? "").trim();
  const state = () => JSON.stringify([...new FormData(form)]);
  let [previewed, timer] = ["", 0];

  /** @param {unknown} error @param {boolean} isAsked Else the user is still typing, and an empty field is no mistake yet. */
  const complain = (error, isAsked) => {
    const input = error instanceof Mistake && form.elements.namedItem(error.field);
    if (!(error instanceof Mistake && input instanceof HTMLElement)) return render(problem, sentence(explain(error)));
    if (!isAsked && !values(error.field)) return;
    input.ariaInvalid = "true";
    render(byId(`${input.id}-mistake`), sentence(error.message));
    if (isAsked) input.focus();
  };
  const clear = () => {
    for (const place of form.querySelectorAll(".mistake, .problem")) place.replaceChildren();
    for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  };
  /** @param {boolean} isAsked */
  const look = async (isAsked) => {
    clearTimeout(timer);
    const asked = state();
    const isCurrent = () => form.isConnected && asked === state();
    render(note, "Checking…");
    try {
      const text = await preview(values);
      if (!isCurrent()) return;
      clear();
      render(note, text);
      previewed = asked;
    } catch (error) {
      if (!isCurrent()) return;
      render(note);
      complain(error, isAsked);
    }
  };
  form.oninput = () => {
    previewed = "";
    clear();
    render(note);
    clearTimeout(timer);
    timer = setTimeout(look, PAUSE_MS, false);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    if (previewed !== state()) return look(true);
    form.ariaBusy = "true";
    clear();
    try {
      announce(await submit(values));
      if (form.isConnected) close();
    } catch (error) {
      const advice = isOnce ? "look at the list before you try again" : "it is safe to try again";
      const unsure = `${sentence(explain(error))} It may not have heard; ${advice}.`;
      const isSure = error instanceof Mistake || error instanceof Refusal;
      if (!form.isConnected) announce(isSure ? sentence(error.message) : unsure);
      else if (isSure) complain(error, true);
      else render(problem, unsure);
    }
    form.ariaBusy = null;
  };
  look(false);
  return form;
}
