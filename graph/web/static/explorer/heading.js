import { h } from "./dom.js";

/** A page's title, under links to the pages above it. `trail` holds `[text, href]` pairs. */
export function heading({ trail = [], title, badge, about, controls }) {
  const links = trail.map(([text, href]) => h("a", { href }, text));
  return h(
    "div",
    { class: "heading" },
    h(
      "div",
      null,
      links.length > 0 && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, links),
      h("div", { class: "title" }, h("h1", null, title), badge),
      about && h("p", { class: "about" }, about),
    ),
    controls,
  );
}

/** Says whether readings are reaching the page. */
export function liveBadge() {
  const element = h("span", { class: "live", role: "status" });
  const onConnected = (isConnected) => {
    const text = isConnected ? "Live" : "Reconnecting";
    if (element.textContent !== text) element.textContent = text; // a screen reader says each change
    element.classList.toggle("lost", !isConnected);
  };
  return { element, onConnected };
}
