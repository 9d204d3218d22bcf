// What the line chart and the heat map share: a time axis, a tooltip, and zooming by drag.

import { h, show } from "../dom.js";
import { tick } from "../format.js";
import { zoomTo } from "../range.js";

export class TimePlot {
  #plot;
  #view;
  #tooltip = h("div", { class: "tooltip", hidden: true });

  /**
   * `options(theme)` gives uPlot's options beyond the time axis. `describe(plot)` gives the
   * tooltip's content at the cursor, if any. The height is the element's, from the style sheet.
   */
  constructor({ label, options, describe, signal }) {
    this.element = h("div", { class: "plot", role: "img", "aria-label": label });
    // A plot can be measured and take its colours only once it is on the page.
    const observer = new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => {
        if (!width) return;
        if (this.#plot) this.#plot.setSize({ width, height });
        else this.#create({ width, height }, options, describe);
      },
    );
    observer.observe(this.element);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      // The old page stays in view until the new one is ready.
      addEventListener("pageswapped", () => this.#plot?.destroy(), { once: true });
    });
  }

  draw(columns, range) {
    this.#view = { columns, range };
    this.#plot?.setData(columns);
  }

  #create(size, options, describe) {
    const style = getComputedStyle(this.element);
    const axis = {
      stroke: style.color,
      font: `12px ${style.fontFamily}`,
      grid: { stroke: style.borderColor, width: 1 },
      ticks: { show: false },
    };
    const labelWidth = size.width < 520 ? 76 : 92;
    const { yScale, yAxis, hooks, cursor, ...rest } = options({
      accent: style.accentColor,
      labelWidth,
    });
    const timeAxis = {
      size: 24,
      space: 84,
      values: (plot, times, index, space, step) => times.map((time) => tick(time, step)),
    };
    this.#plot = new uPlot(
      {
        ...size,
        ...rest,
        ms: 1,
        padding: [8, 14, 0, 0],
        legend: { show: false },
        cursor: {
          y: false,
          drag: { setScale: false, dist: 6 },
          bind: { dblclick: () => null },
          ...cursor,
        },
        scales: { x: { range: () => [this.#view.range.from, this.#view.range.to] }, y: yScale },
        axes: [
          { ...axis, ...timeAxis },
          { ...axis, ...yAxis },
        ],
        hooks: {
          ...hooks,
          setCursor: [(plot) => this.#point(plot, plot.cursor.left >= 0 && describe(plot))],
          setSelect: [
            (plot) => {
              const { left, width } = plot.select;
              if (width) zoomTo(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
            },
          ],
        },
      },
      this.#view.columns,
      this.element,
    );
    this.#plot.over.append(this.#tooltip);
  }

  #point({ cursor: { left, top }, over }, content) {
    this.#tooltip.hidden = !content;
    if (!content) return;
    show(this.#tooltip, content);
    const shift = left > over.clientWidth / 2 ? "-100% - 12px" : "12px";
    this.#tooltip.style.translate = `calc(${left}px + ${shift}) calc(${top}px - 50%)`;
  }
}
