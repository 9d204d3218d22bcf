// What the overview and a network's own page both read.

import { requestNetwork } from "./api.js";
import { intervalFor, rangeVariables } from "./range.js";
import { HOUR } from "./timing.js";

const NETWORK = `query ($network: String!, $first: Int!, $prefix: String, $after: String) {
  network(name: $network) {
    name description region sensorCount
    oldest: hourlyTemperatures(first: 1, order: OLDEST_FIRST) { nodes { hour } }
    newest: hourlyTemperatures(first: 1) { nodes { hour } }
    sensors(first: $first, namePrefix: $prefix, after: $after) {
      nodes { name latitude longitude latest { timestamp value } }
      pageInfo { hasNextPage endCursor }
    }
  }
}`;

const HEATMAP = `query ($network: String!, $from: DateTime!, $to: DateTime!, $every: Duration!,
                        $timeZone: String!, $sensors: [String!]) {
  network(name: $network) {
    heatmap(from: $from, to: $to, every: $every, timeZone: $timeZone, sensors: $sensors) {
      times
      rows { sensorName mean }
    }
  }
}`;

/** A network with one page of its sensors, and the `extent` of its data if it has any. */
export async function loadNetwork(variables, signal) {
  const { oldest, newest, sensors, ...network } = await requestNetwork(NETWORK, variables, signal);
  const [first, last] = [oldest, newest].map(({ nodes }) => Date.parse(nodes[0]?.hour));
  return {
    ...network,
    sensors: sensors.nodes,
    nextPage: sensors.pageInfo.hasNextPage && sensors.pageInfo.endCursor,
    extent: Number.isNaN(first + last) ? null : { first, last: endOfHour(last) },
  };
}

/** The present hour has data only up to now. */
const endOfHour = (start) => Math.max(start, Math.min(start + HOUR, Date.now()) - 1000);

/** The heat map of the network's loaded sensors, with about `columns` intervals or fewer. */
export async function loadHeatmap({ name, sensors }, range, columns, signal) {
  const interval = intervalFor(range, columns);
  const { heatmap } = await requestNetwork(HEATMAP, {
    network: name,
    sensors: sensors.map((sensor) => sensor.name),
    every: interval.every,
    ...rangeVariables(range),
  }, signal);
  // A silent sensor has no row in the answer, and is the one that people most need to see.
  const means = new Map(heatmap.rows.map((row) => [row.sensorName, row.mean]));
  const rows = sensors.map(({ name }) => ({ sensorName: name, mean: means.get(name) ?? [] }));
  return { heatmap: { ...heatmap, rows }, interval, values: [...means.values()].flat() };
}

/** The sensors that have a reading, coldest first. */
export const byTemperature = (sensors) =>
  sensors.filter((sensor) => sensor.latest).sort((a, b) => a.latest.value - b.latest.value);

export const lastHeard = (sensors) =>
  sensors.map((sensor) => sensor.latest?.timestamp ?? "").sort().at(-1);
