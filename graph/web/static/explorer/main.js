import { forgetKey, storedKey, takeKeyFromAddress } from "../key.js";
import { address, redraw } from "./address.js";
import { session } from "./api.js";
import { empty, failure, h, show } from "./dom.js";
import { setUnit, unit } from "./format.js";
import { messagePage } from "./pages/message.js";
import { networkPage } from "./pages/network.js";
import { networksPage } from "./pages/networks.js";
import { sensorPage } from "./pages/sensor.js";
import { signInPage } from "./pages/sign-in.js";
import { SECOND } from "./timing.js";

const main = document.querySelector("main");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let visit = new AbortController();
let refusal = null;

/** A page takes the address's fields and a signal that aborts when it is left. */
function pageFor({ page, network, sensor }) {
  if (!storedKey()) return () => signInPage(refusal);
  if (page === "message") return messagePage;
  if (network) return sensor ? sensorPage : networkPage;
  return networksPage;
}

async function render() {
  takeKeyFromAddress();
  if (storedKey()) refusal = null;
  visit.abort();
  const { signal } = (visit = new AbortController());
  const fields = address();
  const focused = document.activeElement?.id;
  showSettings(fields);
  main.ariaBusy = "true";
  let content;
  try {
    content = await pageFor(fields)(fields, signal);
  } catch (error) {
    content = errorPage(error);
    // A screen on a wall has nobody to press the button.
    setTimeout(() => signal.aborted || render(), 30 * SECOND);
  }
  if (signal.aborted) return;
  show(main, content);
  main.ariaBusy = "false";
  dispatchEvent(new Event("pageswapped"));
  arrive(focused);
}

const errorPage = (error) =>
  h(
    "div",
    { class: "panel narrow" },
    h("h1", null, "This page cannot be shown"),
    failure(error, render),
    h("a", { href: "#" }, "All networks"),
  );

/** Keeps the keyboard's place within a page, and starts at the top of a new one. */
function arrive(focused) {
  const title = `${main.querySelector("h1").textContent} · Isotherm`;
  if (title !== document.title) scrollTo(0, 0);
  const isFirst = document.title === "Isotherm";
  document.title = title;
  const target = document.getElementById(focused) ?? main.querySelector("[autofocus]");
  if (target || !isFirst) (target ?? main).focus({ preventScroll: true });
}

function showSettings({ page = "networks" }) {
  const theme = localStorage.getItem("isotherm:theme") ?? (prefersDark.matches ? "dark" : "light");
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  for (const anchor of document.querySelectorAll("[data-page]")) {
    anchor.ariaCurrent = String(anchor.dataset.page === page);
  }
  const button = (attributes, text, change) =>
    h(
      "button",
      {
        type: "button",
        ...attributes,
        onclick: () => {
          change();
          redraw();
        },
      },
      text,
    );
  const label = `Switch to the ${other} theme`;
  show(
    document.getElementById("settings"),
    h(
      "div",
      { class: "segments", role: "group", "aria-label": "Unit" },
      ["°C", "°F"].map((symbol) =>
        button({ id: `unit-${symbol[1]}`, "aria-pressed": String(symbol === unit()) }, symbol, () =>
          setUnit(symbol),
        ),
      ),
    ),
    button({ id: "theme", title: label, "aria-label": label }, h("i"), () =>
      localStorage.setItem("isotherm:theme", other),
    ),
    storedKey() && button({}, "Sign out", forgetKey),
  );
}

if (window.uPlot && window.graphqlWs) {
  addEventListener("hashchange", render);
  prefersDark.addEventListener("change", render);
  session.addEventListener("refused", ({ detail }) => {
    forgetKey();
    refusal = detail;
    render();
  });
  render();
} else {
  takeKeyFromAddress();
  show(
    main,
    empty(
      "The explorer's libraries could not be loaded",
      "Isotherm was built without npm, so this page needs the internet.",
    ),
  );
}
