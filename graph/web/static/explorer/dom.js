// Building blocks. Strings only ever become text nodes, so users' text stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return show(element, children);
}

export const h = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's content. Lists are flattened; null, false and "" are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const empty = (title, ...advice) =>
  h("div", { class: "empty" }, h("strong", null, title), h("p", null, advice));

export const failure = (error, retry) =>
  h(
    "div",
    { class: "failure", role: "alert" },
    h("span", null, error.message),
    retry &&
      error.code !== "BAD_INPUT" &&
      h("button", { type: "button", onclick: retry }, "Try again"),
  );

export const field = (label, input, hint) =>
  h("label", { class: "field" }, h("span", null, label), input, hint && h("small", null, hint));

export const figure = (label, value, detail) =>
  h(
    "div",
    { class: "figure" },
    h("span", null, label),
    h("strong", null, value),
    h("small", null, detail),
  );

export const table = (headings, rows) =>
  h(
    "table",
    null,
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        headings.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map((cells) =>
        h(
          "tr",
          null,
          cells.map((cell) => h("td", null, cell)),
        ),
      ),
    ),
  );

export const scroller = (label, ...children) =>
  h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, children);

export const problemList = (problems, kind) =>
  h(
    "ul",
    { class: `problems ${kind}` },
    problems.map(({ code, message, pointer }) =>
      h(
        "li",
        null,
        h("code", null, code),
        " ",
        message,
        pointer && h("small", null, ` at ${pointer}`),
      ),
    ),
  );

export const onSubmit = (action) => (event) => {
  event.preventDefault();
  action(new FormData(event.target));
};

/** A titled card. A failed `load` is reported in it, above whatever it already shows. */
export class Panel {
  #alert = h("div");
  aside = h("div", { class: "aside" });
  body = h("div", { class: "body" });

  constructor(title, ...content) {
    show(this.body, content);
    this.element = h(
      "section",
      { class: "panel", "aria-label": title },
      h("header", null, h("h2", null, title), this.aside),
      this.#alert,
      this.body,
    );
  }

  /** Shows `element`, without disturbing it if it is already on show. */
  hold(element) {
    if (element.parentNode !== this.body) show(this.body, element);
  }

  async load(work) {
    this.element.ariaBusy = "true";
    try {
      await work();
      show(this.#alert);
    } catch (error) {
      if (error.name !== "AbortError")
        show(
          this.#alert,
          failure(error, () => this.load(work)),
        );
    }
    this.element.ariaBusy = "false";
  }
}
