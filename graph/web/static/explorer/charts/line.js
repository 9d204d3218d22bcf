import { h } from "../dom.js";
import { degrees, inUnit, number, toMinute, toSecond } from "../format.js";
import { TimePlot } from "./plot.js";

const translucent = (rgb, alpha) => rgb.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);

/** Temperatures over time, as a line, within a band from `min` to `max` if those are given. */
export class LineChart extends TimePlot {
  #rows = [];

  /** `indent` is the width of the axis; by default, that of a heat map's labels. */
  constructor(label, signal, indent) {
    const indented = ({ accent, labelWidth }) => options(accent, indent ?? labelWidth);
    super({
      label,
      signal,
      options: indented,
      describe: (plot) => this.#describe(plot.cursor.idx),
    });
  }

  /** `rows` are `{time, value, min, max}`, oldest first; `value` is null where nothing was measured. */
  show(rows, range) {
    this.#rows = withBreaks(
      rows.filter((row) => row.value !== null),
      range,
    );
    const column = (name) => this.#rows.map((row) => inUnit(row[name] ?? null));
    this.draw([this.#rows.map((row) => row.time), ...["max", "min", "value"].map(column)], range);
  }

  #describe(index) {
    const { time, value, min, max, label } = this.#rows[index] ?? {};
    return (
      value != null && [
        h("strong", null, degrees(value, 2)),
        min != null && h("span", null, `${degrees(min)} to ${degrees(max)}`),
        h("span", null, label ?? toSecond(time)),
      ]
    );
  }
}

/** Breaks the line where a sensor fell silent for much longer than it does on either side. */
function withBreaks(rows, { from, to }) {
  const pause = (index) => rows[index + 1]?.time - rows[index]?.time || 0;
  return rows.flatMap((row, i) => {
    const usual = Math.max(pause(i - 1), pause(i + 1));
    const isSilence = usual > 0 && pause(i) > Math.max(4 * usual, (to - from) / 100);
    return isSilence ? [row, { time: row.time + 1 }] : [row];
  });
}

function options(accent, indent) {
  const edge = { stroke: "transparent", points: { show: false } };
  // A reading with no neighbour has no line, so it gets a dot.
  const alone = (plot, series, isSparse) => {
    const values = plot.data[series];
    const isAlone = (i) => values[i] !== null && values[i - 1] == null && values[i + 1] == null;
    return isSparse ? null : [...values.keys()].filter(isAlone);
  };
  const points = { size: 5, space: 14, fill: accent, filter: alone };
  return {
    series: [{}, edge, edge, { stroke: accent, width: 1.75, points }],
    bands: [{ series: [1, 2], fill: translucent(accent, 0.14) }],
    yScale: {
      range: (plot, min, max) => {
        const margin = Math.max((max - min) * 0.08, 0.25);
        return [min - margin, max + margin];
      },
    },
    yAxis: {
      size: indent,
      values: (plot, ticks, index, space, step) =>
        ticks.map((value) => `${number(value, decimals(step))}°`),
    },
  };
}

const decimals = (step) => String(step).split(".")[1]?.length ?? 0;

/** A series' columns as rows, each in the middle of the part of its interval that is on show. */
export function seriesRows({ times, mean, min, max }, interval, range) {
  return times.map((start, i) => {
    const end = times[i + 1] ?? start + interval.length;
    const time = (Math.max(start, range.from) + Math.min(end, range.to)) / 2;
    return {
      time,
      value: mean[i],
      min: min[i],
      max: max[i],
      label: `${interval.name} from ${toMinute(start)}`,
    };
  });
}
