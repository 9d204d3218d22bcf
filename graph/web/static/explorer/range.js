// The range of time on show: a preset that follows the clock, or two fixed instants.

import { address, go, linkWith } from "./address.js";
import { h } from "./dom.js";
import { period, timeZone } from "./format.js";
import { DAY, HOUR, MINUTE, SECOND } from "./timing.js";

const PRESETS = new Map([
  ["15m", 15 * MINUTE],
  ["6h", 6 * HOUR],
  ["24h", DAY],
  ["7d", 7 * DAY],
  ["30d", 30 * DAY],
  ["1y", 365 * DAY],
  ["all", Infinity],
]);

const INTERVALS = [
  ["PT15M", 15 * MINUTE, "15 minutes"],
  ["PT30M", 30 * MINUTE, "30 minutes"],
  ["PT1H", HOUR, "hour"],
  ["PT3H", 3 * HOUR, "3 hours"],
  ["PT6H", 6 * HOUR, "6 hours"],
  ["P1D", DAY, "day"],
  ["P2D", 2 * DAY, "2 days"],
  ["P1W", 7 * DAY, "week"],
  ["P1M", 31 * DAY, "month"],
  ["P1Y", 366 * DAY, "year"],
].map(([every, length, name]) => ({ every, length, name }));

export const HOURLY = INTERVALS.find(({ length }) => length === HOUR);

// A network's charts read a row for each sensor and hour. The server allows 2 million by default.
const NETWORK_ROWS = 500_000;

const EARLIEST = Date.UTC(1900, 0);
const iso = (time) => new Date(time).toISOString();

/**
 * The range that the address asks for, given the times of the `first` and `last` data.
 * A preset that would hold no data ends at the last of it instead.
 */
export function chosenRange({ first, last }, usual, asked = address()) {
  const [from, to] = [Date.parse(asked.from), Date.parse(asked.to)];
  if (from < to) return { from, to };
  const preset = PRESETS.has(asked.range) ? asked.range : usual;
  const length = PRESETS.get(preset);
  const now = Date.now();
  if (preset === "all") {
    const end = now - last > HOUR ? last + SECOND : Math.max(now, last + SECOND);
    return { from: Math.min(first, end - MINUTE), to: end, preset };
  }
  const isPast = last < now - length;
  const end = isPast ? last + SECOND : now;
  return { from: end - length, to: end, preset, isPast };
}

/** The end of `range`, as much of it as a network of this size can chart in one operation. */
export function affordable(range, { sensorCount, extent }) {
  const to = Math.min(range.to, extent.last + SECOND);
  const from = to - Math.floor(NETWORK_ROWS / Math.max(sensorCount, 1)) * HOUR;
  return from > Math.max(range.from, extent.first) ? { ...range, from, to, isCut: true } : range;
}

/** The finest interval that cuts `range` into about `most` pieces or fewer. */
export const intervalFor = ({ from, to }, most) =>
  INTERVALS.find(({ length }) => (to - from) / length <= most) ?? INTERVALS.at(-1);

export const rangeVariables = ({ from, to }) => ({ from: iso(from), to: iso(to), timeZone });

export function zoomTo(from, to) {
  const start = Math.max(from, EARLIEST);
  const end = Math.min(Math.max(to, start + SECOND), Date.now() + DAY);
  go(linkWith({ range: null, from: iso(start), to: iso(end) }));
}

/** Presets, and buttons that do by keyboard or touch what dragging over a chart does. */
export class RangePicker {
  #range;
  #caption = h("p", { class: "caption" });

  constructor(presets) {
    this.presets = new Map(
      presets.map((name) => {
        const href = linkWith({ range: name, from: null, to: null });
        return [name, h("a", { id: `range-${name}`, href }, name === "all" ? "All" : name)];
      }),
    );
    const move = (id, label, symbol, start, end) => {
      const onclick = () => {
        const { from, to } = this.#range;
        zoomTo(from + start * (to - from), from + end * (to - from));
      };
      return h(
        "button",
        { id, type: "button", title: label, "aria-label": label, onclick },
        symbol,
      );
    };
    this.element = h(
      "div",
      { class: "range", hidden: true },
      h("div", { class: "segments", role: "group", "aria-label": "Range" }, [
        ...this.presets.values(),
      ]),
      h(
        "div",
        { class: "segments", role: "group", "aria-label": "Move and zoom" },
        move("earlier", "Earlier", "‹", -0.5, 0.5),
        move("zoom-out", "Zoom out", "−", -0.5, 1.5),
        move("zoom-in", "Zoom in", "+", 0.25, 0.75),
        move("later", "Later", "›", 0.5, 1.5),
      ),
      this.#caption,
    );
  }

  show(range) {
    this.#range = range;
    this.element.hidden = false;
    for (const [name, anchor] of this.presets) anchor.ariaCurrent = String(name === range.preset);
    const note = range.isPast ? "Up to the newest reading: " : "";
    this.#caption.textContent = `${note}${period(range)} · ${timeZone}`;
  }
}
