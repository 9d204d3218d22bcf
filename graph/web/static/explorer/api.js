import { authorization, endpoint, socketEndpoint, storedKey } from "../key.js";
import { SECOND, sleep } from "./timing.js";

export class ApiError extends Error {
  constructor({ message, extensions }) {
    super(message);
    this.code = extensions?.code;
  }
}

/** Fires "refused" when the stored key stops working. */
export const session = new EventTarget();

/** Keeps a 64-bit integer's digits, which a JavaScript number would round. */
function exactIntegers(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && /^-?\d+$/.test(context?.source) ? JSON.rawJSON(context.source) : value;
}

/** An operation's data. Any error is thrown, so that a page never shows half an answer. */
export async function request(query, variables, signal, key = storedKey()) {
  const headers = new Headers({ "Content-Type": "application/json", ...authorization(key) });
  let answer;
  try {
    const body = JSON.stringify({ query, variables });
    const response = await fetch(endpoint, { method: "POST", headers, body, signal });
    answer = JSON.parse(await response.text(), exactIntegers);
  } catch {
    signal?.throwIfAborted();
    throw new ApiError({ message: "The server does not answer. Check that it is running." });
  }
  if (!answer.errors) return answer.data;
  const error = new ApiError(answer.errors[0]);
  if (error.code === "UNAUTHENTICATED" && key === storedKey()) {
    session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  }
  throw error;
}

/** The answer to a query on one network, which may have been deleted meanwhile. */
export async function requestNetwork(query, variables, signal) {
  const { network } = await request(query, variables, signal);
  if (network) return network;
  throw new ApiError({
    message: `There is no network named “${variables.network}” that this key opens.`,
  });
}

export async function requestSensor(query, variables, signal) {
  const { sensor } = await requestNetwork(query, variables, signal);
  if (sensor) return sensor;
  throw new ApiError({
    message: `${variables.network} has no sensor named “${variables.sensor}”.`,
  });
}

const ARRIVALS = `subscription ($network: String!, $sensors: [String!], $after: String) {
  temperatures(network: $network, sensors: $sensors, after: $after) {
    cursor
    readings { sensorName timestamp value }
  }
}`;

/** Passes on readings as they arrive, resuming after a break, until `signal` aborts. */
export async function watch({ network, sensors, onReadings, onConnected, signal }) {
  if (signal.aborted) return;
  const client = graphqlWs.createClient({
    url: socketEndpoint,
    connectionParams: authorization,
    retryAttempts: 0, // its own retry would repeat the first cursor
  });
  signal.addEventListener("abort", () => client.dispose().catch(() => {}));
  let after = null;
  let pause = SECOND;
  while (!signal.aborted) {
    try {
      const variables = { network, sensors, after };
      for await (const { data, errors } of client.iterate({ query: ARRIVALS, variables })) {
        if (errors) throw errors;
        after = data.temperatures.cursor;
        pause = SECOND;
        onConnected(true); // the first batch comes at once
        onReadings(data.temperatures.readings);
      }
    } catch (errors) {
      if (["CURSOR_EXPIRED", "BAD_INPUT"].includes(errors[0]?.extensions?.code)) after = null;
    }
    onConnected(false);
    await sleep(pause);
    pause = Math.min(2 * pause, 30 * SECOND);
  }
}
