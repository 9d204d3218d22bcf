import { go, linkWith } from "../address.js";
import { requestSensor } from "../api.js";
import { empty, h, onSubmit, Panel, scroller, show, table } from "../dom.js";
import { cell, toSecond } from "../format.js";
import { rangeVariables } from "../range.js";
import { keepFresh, SECOND } from "../timing.js";

const EVENTS = `query ($network: String!, $sensor: String!, $from: DateTime, $to: DateTime,
                       $filter: String, $after: String) {
  network(name: $network) { sensor(name: $sensor) {
    events(from: $from, to: $to, filter: $filter, first: 20, after: $after) {
      nodes { timestamp columns }
      pageInfo { hasNextPage endCursor }
    }
  } }
}`;

/** A table of events with every column that any of them has, after the `leading` ones. */
export function eventTable(events, leading) {
  const names = [...new Set(events.flatMap((event) => Object.keys(event.columns)))].sort();
  return table(
    [...Object.keys(leading), ...names.map((name) => h("code", null, name))],
    events.map((event) => [
      ...Object.values(leading).map((read) => read(event)),
      ...names.map((name) => cell(event.columns[name])),
    ]),
  );
}

export const eventTime = ({ timestamp }) =>
  h("time", { datetime: timestamp, title: timestamp }, toSecond(timestamp));

/** A sensor's events, newest first. It follows new ones until the viewer asks for older. */
export function eventsPanel(names, currentRange, filter, signal) {
  const list = scroller("Events");
  const older = h(
    "button",
    { type: "button", hidden: true, onclick: () => load(true) },
    "Older events",
  );
  const panel = new Panel("Events", list, older);
  let shown = { events: [] };
  let isPaging = false;

  const load = (isOlder) =>
    panel.load(async () => {
      isPaging ||= isOlder;
      const previous = isOlder ? shown : { events: [], range: currentRange() };
      const variables = {
        ...names,
        ...rangeVariables(previous.range),
        filter,
        after: previous.after,
      };
      const { nodes, pageInfo } = (await requestSensor(EVENTS, variables, signal)).events;
      if (isPaging && !isOlder) return;
      shown = {
        events: [...previous.events, ...nodes],
        range: previous.range,
        after: pageInfo.endCursor,
      };
      older.hidden = !pageInfo.hasNextPage;
      show(
        list,
        shown.events.length
          ? eventTable(shown.events, { Time: eventTime })
          : empty(filter ? "No event in this range matches the filter" : "No events in this range"),
      );
    });

  show(
    panel.aside,
    h(
      "form",
      {
        class: "wide",
        onsubmit: onSubmit((form) => go(linkWith({ filter: form.get("filter").trim() }))),
      },
      h("input", {
        id: "filter",
        name: "filter",
        type: "search",
        value: filter,
        spellcheck: "false",
        autocapitalize: "none",
        placeholder: "Filter, such as $event.temperature.Double > 5",
        "aria-label": "Filter events",
      }),
    ),
  );

  // A filter may scan the whole range, so it runs once.
  const follows = () => !filter && !isPaging && currentRange().preset;
  let runs = 0;
  const refresh = () => (runs++ === 0 || follows()) && load(false);
  return { element: panel.element, ready: keepFresh(refresh, 5 * SECOND, signal) };
}
