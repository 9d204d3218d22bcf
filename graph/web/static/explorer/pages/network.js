// One network: its heat map, its average, and a page of its sensors.

import { go, link, linkInRange, redraw } from "../address.js";
import { requestNetwork, watch } from "../api.js";
import { colorScale, legend } from "../charts/colors.js";
import { Heatmap } from "../charts/heatmap.js";
import { LineChart, seriesRows } from "../charts/line.js";
import { empty, h, Panel, problemList, show } from "../dom.js";
import { count, toSecond } from "../format.js";
import { heading, liveBadge } from "../heading.js";
import { loadHeatmap, loadNetwork } from "../network-data.js";
import { affordable, chosenRange, intervalFor, RangePicker, rangeVariables } from "../range.js";
import { HOUR, keepFresh, SECOND } from "../timing.js";
import { SensorBoard } from "./sensor-board.js";

const SENSORS_ON_A_PAGE = 40;

const SERIES = `query ($network: String!, $from: DateTime!, $to: DateTime!, $every: Duration!, $timeZone: String!) {
  network(name: $network) {
    temperatureSeries(from: $from, to: $to, every: $every, timeZone: $timeZone) { times mean min max }
  }
}`;

const REJECTED = `query ($network: String!) {
  network(name: $network) {
    rejectedMessages(first: 5) { nodes { receivedAt text rejections { code message pointer } } }
  }
}`;

export async function networkPage({ network: name, prefix, after }, signal) {
  const load = () =>
    loadNetwork({ network: name, first: SENSORS_ON_A_PAGE, prefix, after }, signal);
  const network = await load();
  const linkTo = (sensor) => linkInRange({ network: name, sensor });
  const board = new SensorBoard(network, linkTo, signal);
  const picker = new RangePicker(["6h", "24h", "7d", "30d", "1y", "all"]);
  const notice = h("p", { class: "notice", hidden: true });
  const heat = heatPanel((sensor) => go(linkTo(sensor)), board, signal);
  const average = averagePanel(signal);
  const rejected = rejectedPanel(name, signal);
  const live = liveBadge();

  function drawCharts(current) {
    if (!current.extent) return null;
    const range = affordable(chosenRange(current.extent, "7d"), current);
    picker.show(range);
    notice.hidden = !range.isCut;
    notice.textContent =
      `With ${count(current.sensorCount, "sensor")}, the network's charts show ` +
      `${count(Math.round((range.to - range.from) / HOUR), "hour")} at a time. A sensor's own chart shows any range.`;
    return Promise.all([heat.draw(current, range), average.draw(current, range)]);
  }

  const outline = ({ sensors, extent }) => JSON.stringify([sensors.map((s) => s.name), !extent]);
  let current = null;
  async function refresh() {
    if (current)
      await board.panel.load(async () => {
        current = await load();
      });
    current ??= network;
    if (signal.aborted) return;
    if (outline(current) !== outline(network)) return redraw();
    board.reset(current);
    await Promise.all([drawCharts(current), rejected.draw()]);
  }

  if (network.sensors.length) {
    const sensors = network.sensors.map((sensor) => sensor.name);
    const onReadings = (readings) => board.receive(readings);
    watch({ network: name, sensors, onReadings, onConnected: live.onConnected, signal });
  }
  await keepFresh(refresh, (network.extent ? 15 : 3) * SECOND, signal);

  const charts = network.extent ? [heat.element, average.element] : firstSteps(name);
  return [
    heading({
      trail: [["Networks", "#"]],
      title: name,
      badge: live.element,
      about: [network.region, network.description].filter(Boolean).join(" · "),
      controls: picker.element,
    }),
    notice,
    network.extent && board.figures,
    h(
      "div",
      { class: "columns" },
      h("div", null, charts, rejected.element),
      network.sensorCount > 0 && h("div", null, board.positions, board.panel.element),
    ),
  ];
}

const firstSteps = (name) =>
  h(
    "div",
    { class: "panel" },
    empty(
      "No readings yet",
      h("a", { href: link({ page: "message", network: name }) }, "Paste a message"),
      ", or have a device send one. This page will show it by itself.",
    ),
  );

const nothingInRange = () => empty("No readings in this range", "Choose a longer one, or All.");

function heatPanel(onOpen, board, signal) {
  const panel = new Panel("Heat map");
  const chart = new Heatmap(onOpen, signal);
  const draw = (network, range) =>
    panel.load(async () => {
      if (!network.sensors.length) return show(panel.body, empty("No sensors to show"));
      const { heatmap, interval, values } = await loadHeatmap(network, range, signal);
      const scale = colorScale(values);
      show(panel.aside, scale && [`Mean per ${interval.name}`, legend(scale)]);
      if (!scale) return show(panel.body, nothingInRange());
      chart.show(heatmap, scale, interval, range);
      board.useColors(scale);
      return panel.hold(chart.element);
    });
  return { element: panel.element, draw };
}

function averagePanel(signal) {
  const panel = new Panel("Average");
  const chart = new LineChart("Average temperature of all sensors over time", signal);
  const draw = (network, range) =>
    panel.load(async () => {
      const interval = intervalFor(range, 400);
      const variables = { network: network.name, every: interval.every, ...rangeVariables(range) };
      const { temperatureSeries: series } = await requestNetwork(SERIES, variables, signal);
      if (series.mean.every((value) => value === null)) return show(panel.body, nothingInRange());
      show(panel.aside, `All sensors per ${interval.name}, with lowest and highest`);
      chart.show(seriesRows(series, interval, range), range);
      return panel.hold(chart.element);
    });
  return { element: panel.element, draw };
}

/** Stays hidden while there is nothing to report. */
function rejectedPanel(network, signal) {
  const panel = new Panel("Latest rejected messages");
  panel.element.hidden = true;
  let shown;
  const draw = () =>
    panel.load(async () => {
      const { nodes } = (await requestNetwork(REJECTED, { network }, signal)).rejectedMessages;
      if (JSON.stringify(nodes) === shown) return; // leave open what the viewer has opened
      shown = JSON.stringify(nodes);
      panel.element.hidden = !nodes.length;
      show(
        panel.body,
        nodes.map(({ receivedAt, text, rejections }) =>
          h(
            "details",
            null,
            h("summary", null, h("code", null, rejections[0]?.code), " ", toSecond(receivedAt)),
            problemList(rejections.slice(0, 5), "rejected"),
            h("pre", { tabindex: 0 }, text),
          ),
        ),
      );
    });
  return { element: panel.element, draw };
}
