// The parts of a network's page that follow its sensors' latest readings.

import { address, go, linkWith } from "../address.js";
import { colorScale } from "../charts/colors.js";
import { positionPlot } from "../charts/positions.js";
import { empty, figure, h, onSubmit, Panel, show } from "../dom.js";
import { ago, degrees, number, shortened } from "../format.js";
import { byTemperature, lastHeard } from "../network-data.js";
import { keepFresh, SECOND } from "../timing.js";

export class SensorBoard {
  figures = h("div", { class: "figures" });
  panel = new Panel("Sensors");
  #entries = new Map();
  #dots = new Map();
  #scale;
  #sensorCount;

  constructor({ sensors, sensorCount, nextPage }, linkTo, signal) {
    this.#sensorCount = sensorCount;
    const items = sensors.map(({ name, latest }) => {
      const [swatch, age, value] = [h("i"), h("small"), h("strong")];
      this.#entries.set(name, { name, latest, swatch, age, value });
      return h(
        "li",
        null,
        h(
          "a",
          { href: linkTo(name), title: name },
          swatch,
          h("span", null, shortened(name, 22)),
          age,
          value,
        ),
      );
    });
    const { prefix, after } = address();
    show(this.panel.aside, searchForm(prefix));
    show(
      this.panel.body,
      items.length
        ? h("ul", { class: "sensors" }, items)
        : empty("No sensor matches", "The search is for the start of a name, and minds case."),
      (after || nextPage) &&
        h(
          "nav",
          { class: "paging", "aria-label": "Pages of sensors" },
          after && h("a", { id: "first-page", href: linkWith({ after: null }) }, "‹ First page"),
          nextPage &&
            h("a", { id: "next-page", href: linkWith({ after: nextPage }) }, "Next page ›"),
        ),
    );

    const located = sensors.filter((s) => s.latitude !== null && s.longitude !== null);
    const positions = new Panel(
      "Positions",
      empty("No positions", "Give them with putSensors, or map a latitude and a longitude."),
    );
    if (located.length) {
      const { element, dots } = positionPlot(located, linkTo);
      this.#dots = dots;
      positions.hold(element);
      show(
        positions.aside,
        located.length < sensorCount && `${located.length} of ${number(sensorCount)}`,
      );
    }
    this.positions = sensors.length > 0 && positions.element;
    keepFresh(() => this.#draw(), 5 * SECOND, signal); // ages move on without readings
  }

  /** Takes the heat map's colours, so that one legend serves the page. */
  useColors(scale) {
    this.#scale = scale;
    this.#draw();
  }

  /** Takes the stored values, which also reflect deletions. */
  reset({ sensors, sensorCount }) {
    this.#sensorCount = sensorCount;
    for (const { name, latest } of sensors) {
      const entry = this.#entries.get(name);
      // The stored value trails a reading that has only just been pushed.
      if (!(performance.now() - entry.pushedAt < 30 * SECOND)) entry.latest = latest;
    }
    this.#draw();
  }

  receive(readings) {
    for (const reading of readings) {
      const entry = this.#entries.get(reading.sensorName);
      if (entry.latest && reading.timestamp < entry.latest.timestamp) continue;
      Object.assign(entry, { latest: reading, pushedAt: performance.now() });
    }
    this.#draw();
  }

  #draw() {
    const sorted = byTemperature([...this.#entries.values()]);
    const scale = this.#scale ?? colorScale(sorted.map(({ latest }) => latest.value));
    for (const { name, latest, swatch, age, value } of this.#entries.values()) {
      const color = latest ? scale.of(latest.value) : "";
      swatch.style.background = color;
      this.#dots.get(name)?.style.setProperty("fill", color);
      age.textContent = latest ? ago(latest.timestamp) : "no readings";
      value.textContent = degrees(latest?.value);
    }
    const isPart = this.#entries.size < this.#sensorCount;
    const among = isPart ? " listed" : "";
    const extreme = (label, sensor) =>
      figure(label + among, degrees(sensor?.latest.value), sensor?.name);
    show(
      this.figures,
      figure("Sensors", number(this.#sensorCount), isPart && `${this.#entries.size} listed`),
      extreme("Coldest", sorted[0]),
      extreme("Warmest", sorted.at(-1)),
      figure(`Last reading${among}`, sorted.length ? ago(lastHeard(sorted)) : "–"),
    );
  }
}

const searchForm = (prefix) =>
  h(
    "form",
    {
      role: "search",
      onsubmit: onSubmit((form) => go(linkWith({ prefix: form.get("prefix"), after: null }))),
    },
    h("input", {
      id: "prefix",
      name: "prefix",
      type: "search",
      value: prefix,
      autocapitalize: "none",
      placeholder: "Name starts with…",
      "aria-label": "Find sensors whose name starts with",
    }),
  );
