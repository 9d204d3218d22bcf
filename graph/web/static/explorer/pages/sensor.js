// One sensor: a chart that zooms and follows new readings, and its events.

import { linkInRange, redraw } from "../address.js";
import { requestSensor, watch } from "../api.js";
import { LineChart, seriesRows } from "../charts/line.js";
import { empty, figure, h, Panel, show } from "../dom.js";
import { ago, count, degrees, number } from "../format.js";
import { heading, liveBadge } from "../heading.js";
import { chosenRange, intervalFor, RangePicker, rangeVariables } from "../range.js";
import { DAY, keepFresh, MINUTE, SECOND } from "../timing.js";
import { eventsPanel } from "./events.js";

const POINTS = 1500;
// A trace reads every reading in its range. Past this many, the chart shows summaries.
const LONGEST_TRACE = 250_000;

const SENSOR = `query ($network: String!, $sensor: String!) {
  network(name: $network) { sensor(name: $sensor) {
    latitude longitude characteristics { name value } firstReadingAt latest { timestamp value }
    newestEvent: events(first: 1) { nodes { timestamp } }
  } }
}`;

const SERIES = `query ($network: String!, $sensor: String!, $from: DateTime!, $to: DateTime!,
                       $every: Duration!, $timeZone: String!) {
  network(name: $network) { sensor(name: $sensor) {
    temperatureSeries(from: $from, to: $to, every: $every, timeZone: $timeZone) { times count mean min max }
  } }
}`;

const TRACE = `query ($network: String!, $sensor: String!, $from: DateTime!, $to: DateTime!) {
  network(name: $network) { sensor(name: $sensor) {
    temperatureTrace(from: $from, to: $to, points: ${POINTS}) { times values total }
  } }
}`;

export async function sensorPage({ network, sensor: name, filter }, signal) {
  const names = { network, sensor: name };
  const sensor = await requestSensor(SENSOR, names, signal);
  const picker = new RangePicker(["15m", "6h", "24h", "7d", "30d", "1y", "all"]);
  const figures = h("div", { class: "figures" });
  const panel = new Panel("Temperature");
  const chart = new LineChart(`Temperature of ${name} over time`, signal, 54);
  const live = liveBadge();
  panel.element.classList.add("tall");

  let { latest } = sensor;
  let loaded = null;
  const pushed = new Map(); // time -> value, since the last load began

  function currentRange() {
    const last =
      Date.parse(latest?.timestamp ?? sensor.newestEvent.nodes[0]?.timestamp) || Date.now();
    return chosenRange({ first: Date.parse(sensor.firstReadingAt) || last - DAY, last }, "24h");
  }

  function draw() {
    const range = currentRange();
    picker.show(range);
    const all = loaded?.isTrace ? merged(loaded.rows, pushed) : (loaded?.rows ?? []);
    const rows = all.filter(({ time, value }) => value !== null && time >= range.from);
    const inRange = rows.filter(({ time }) => range.preset || time < range.to);
    const extreme = (pick, bound) =>
      inRange.length ? degrees(pick(...inRange.map((row) => row[bound] ?? row.value))) : "–";
    show(
      figures,
      figure("Latest", degrees(latest?.value), latest && ago(latest.timestamp)),
      figure("Lowest", extreme(Math.min, "min"), "in range"),
      figure("Highest", extreme(Math.max, "max"), "in range"),
    );
    if (!loaded) return;
    if (!inRange.length) {
      show(
        panel.body,
        latest
          ? empty("No readings in this range", "Choose a longer one, or All.")
          : empty(
              "No temperatures yet",
              "If events are listed below, check the network's temperature property.",
            ),
      );
      return;
    }
    // A device's clock may run a little ahead of the viewer's.
    chart.show(inRange, { ...range, to: Math.max(range.to, inRange.at(-1).time) });
    panel.hold(chart.element);
  }

  const reload = () =>
    panel.load(async () => {
      const before = new Map(pushed);
      loaded = await loadRows(names, currentRange(), signal);
      for (const [time, value] of before) if (pushed.get(time) === value) pushed.delete(time);
      show(panel.aside, loaded.caption);
      draw();
    });

  function onReadings(readings) {
    const wasPast = currentRange().isPast;
    for (const reading of readings) {
      if (pushed.size < 10 * POINTS) pushed.set(Date.parse(reading.timestamp), reading.value);
      if (!latest || reading.timestamp >= latest.timestamp) latest = reading;
    }
    if (wasPast && !currentRange().isPast) redraw();
    else draw();
  }

  watch({ network, sensors: [name], onReadings, onConnected: live.onConnected, signal });
  const events = eventsPanel(names, currentRange, filter, signal);
  keepFresh(draw, 5 * SECOND, signal);
  await Promise.all([keepFresh(reload, MINUTE, signal), events.ready]);

  return [
    heading({
      trail: [
        ["Networks", "#"],
        [network, linkInRange({ network })],
      ],
      title: name,
      badge: live.element,
      about: facts(sensor),
      controls: picker.element,
    }),
    figures,
    h("div", { class: "stack" }, panel.element, events.element),
  ];
}

const facts = ({ characteristics, latitude, longitude }) =>
  [
    ...characteristics.map(({ name, value }) => `${name}: ${value}`),
    ...(latitude === null || longitude === null ? [] : [`${latitude}, ${longitude}`]),
  ].join(" · ");

/** Real readings where the range has few enough, and otherwise their summaries. */
async function loadRows(names, range, signal) {
  const interval = intervalFor(range, POINTS);
  const variables = { ...names, every: interval.every, ...rangeVariables(range) };
  const { temperatureSeries: series } = await requestSensor(SERIES, variables, signal);
  const readings = series.count.reduce((sum, amount) => sum + amount, 0);
  if (readings > LONGEST_TRACE) {
    const caption = `Mean per ${interval.name} of ${count(readings, "reading")} · drag to zoom`;
    return { rows: seriesRows(series, interval, range), caption };
  }
  const { times, values, total } = (await requestSensor(TRACE, variables, signal)).temperatureTrace;
  const thinned = total > times.length ? `Peaks of ${number(total)} readings` : "Every reading";
  return {
    rows: times.map((time, i) => ({ time, value: values[i] })),
    caption: total > 0 && `${thinned} · drag to zoom`,
    isTrace: true,
  };
}

/** Pushed readings may be late, repeated or corrected. */
const merged = (rows, pushed) =>
  [...new Map([...rows.map(({ time, value }) => [time, value]), ...pushed])]
    .sort(([a], [b]) => a - b)
    .map(([time, value]) => ({ time, value }));
