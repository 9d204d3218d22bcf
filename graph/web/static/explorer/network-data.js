// What the overview and a network's own page both read.

import { requestNetwork } from "./api.js";
import { HOURLY, intervalFor, rangeVariables } from "./range.js";
import { HOUR } from "./timing.js";

const COLUMNS = 200;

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

/** The heat map of the network's loaded sensors. */
export async function loadHeatmap(network, range, signal, interval = intervalFor(range, COLUMNS)) {
  const sensors = network.sensors.map(({ name }) => name);
  const variables = {
    network: network.name,
    sensors,
    every: interval.every,
    ...rangeVariables(range),
  };
  const { times, rows } = (await requestNetwork(HEATMAP, variables, signal)).heatmap;
  if (interval.length < HOUR && isStriped(rows)) return loadHeatmap(network, range, signal, HOURLY);
  // A silent sensor has no row in the answer, and is the one that people most need to see.
  const means = new Map(rows.map((row) => [row.sensorName, row.mean]));
  return {
    heatmap: {
      times,
      rows: sensors.map((name) => ({ sensorName: name, mean: means.get(name) ?? [] })),
    },
    interval,
    values: [...means.values()].flat(),
  };
}

/** Whether readings come so seldom that most cells are followed by an empty one. */
function isStriped(rows) {
  const followers = rows.flatMap(({ mean }) => mean.slice(1).filter((_, i) => mean[i] !== null));
  return followers.filter((value) => value === null).length > followers.length / 2;
}

/** The sensors that have a reading, coldest first. */
export const byTemperature = (sensors) =>
  sensors.filter((sensor) => sensor.latest).sort((a, b) => a.latest.value - b.latest.value);

export const lastHeard = (sensors) =>
  sensors
    .map((sensor) => sensor.latest?.timestamp ?? "")
    .sort()
    .at(-1);
