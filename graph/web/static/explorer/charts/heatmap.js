import { h } from "../dom.js";
import { degrees, shortened, toMinute } from "../format.js";
import { TimePlot } from "./plot.js";

/** Paints a row of cells for each sensor. `edges` are the intervals' borders, in pixels. */
function paint(context, rows, scale, edges, top, height, gap) {
  rows.forEach(({ mean }, row) => {
    const [upper, lower] = [row, row + 1].map((n) => Math.round(top + (n * height) / rows.length));
    mean.forEach((value, i) => {
      if (value === null) return;
      context.fillStyle = scale.of(value);
      context.fillRect(edges[i], upper, edges[i + 1] - edges[i], lower - upper - gap);
    });
  });
}

/** A heat map with a pixel for each cell and no axes, for the style sheet to stretch. */
export function thumbnail({ times, rows }, scale) {
  const canvas = h("canvas", { width: times.length, height: rows.length, "aria-hidden": "true" });
  const edges = [...times.keys(), times.length];
  paint(canvas.getContext("2d"), rows, scale, edges, 0, rows.length, 0);
  return canvas;
}

export class Heatmap extends TimePlot {
  #view;

  constructor(onOpen, signal) {
    super({
      label: "Heat map of mean temperature by sensor and time",
      signal,
      options: (theme) => this.#options(theme, onOpen),
      describe: (plot) => this.#describe(plot),
    });
  }

  show({ times, rows }, scale, interval, range) {
    const edges = [...times, times.at(-1) + interval.length];
    this.#view = { rows, scale, edges, interval };
    const height = Math.min(Math.max(rows.length * 16, innerHeight * 0.32), rows.length * 56);
    this.element.style.height = `${32 + height}px`;
    this.draw([edges, edges.map(() => 0)], range);
  }

  #options({ labelWidth }, onOpen) {
    return {
      series: [{}, { paths: () => null, points: { show: false } }],
      cursor: { points: { show: false } },
      yScale: { dir: -1, range: () => [0, this.#view.rows.length] },
      yAxis: {
        size: labelWidth,
        grid: { show: false },
        splits: () => this.#view.rows.map((_, row) => row + 0.5),
        values: () =>
          this.#view.rows.map((row) => shortened(row.sensorName, Math.floor(labelWidth / 8))),
      },
      hooks: {
        draw: [(plot) => this.#paint(plot)],
        // uPlot swallows the click that ends a drag.
        init: [
          (plot) =>
            plot.over.addEventListener("click", () => {
              const row = this.#rowAt(plot);
              if (row) onOpen(row.sensorName);
            }),
        ],
      },
    };
  }

  #paint(plot) {
    const { rows, scale, edges } = this.#view;
    const { left, top, width, height } = plot.bbox;
    const pixel = (time) => Math.min(Math.max(plot.valToPos(time, "x", true), left), left + width);
    const gap = Math.round(devicePixelRatio);
    plot.ctx.save();
    paint(plot.ctx, rows, scale, edges.map(pixel).map(Math.round), top, height, gap);
    plot.ctx.restore();
  }

  #rowAt(plot) {
    return this.#view.rows[Math.floor(plot.posToVal(plot.cursor.top, "y"))];
  }

  #describe(plot) {
    const { edges, interval } = this.#view;
    const time = plot.posToVal(plot.cursor.left, "x");
    const column = edges.findLastIndex((edge) => edge <= time);
    const row = this.#rowAt(plot);
    return (
      row &&
      column >= 0 && [
        h("strong", null, row.mean[column] == null ? "No readings" : degrees(row.mean[column])),
        h("span", null, shortened(row.sensorName, 48)),
        h("span", null, `${interval.name} from ${toMinute(edges[column])}`),
      ]
    );
  }
}
