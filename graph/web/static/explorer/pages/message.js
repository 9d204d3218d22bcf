// From a pasted message to a network that holds it.

import { ApiError, request } from "../api.js";
import { empty, failure, h, Panel, problemList, scroller, show, table } from "../dom.js";
import { count, degrees } from "../format.js";
import { heading } from "../heading.js";
import { MINUTE } from "../timing.js";
import { eventTable, eventTime } from "./events.js";
import { MAPPING_FIELDS, MappingForm } from "./mapping-form.js";
import { sendForm } from "./send-form.js";

const LONGEST_MESSAGE = 200_000;
const ROWS_SHOWN = 50;
const PROBLEM = "{ code message pointer }";

// The payload travels as text, so that the server sees its numbers and its mistakes as they are.
const SUGGEST = `query ($payload: JSON!) { suggestMappings(payload: $payload) { ${MAPPING_FIELDS} } }`;

const PREVIEW = `query ($payload: JSON!, $network: String, $mapping: MappingInput, $sensor: String) {
  preview(payload: $payload, network: $network, mapping: $mapping, sensor: $sensor) {
    events { sensorName timestamp columns }
    temperatures { sensorName timestamp value }
    properties { name }
    rejections ${PROBLEM}
    warnings ${PROBLEM}
  }
}`;

function sampleMessage() {
  const sample = (minutesAgo, temp) => ({ time: new Date(Date.now() - minutesAgo * MINUTE), temp });
  const samples = [sample(20, 11.8), sample(10, 12.1), sample(0, 12.6)];
  return JSON.stringify({ device: { id: "cellar-1", battery: 87 }, samples }, null, 2);
}

// Kept while the viewer looks at another page or changes the unit.
const draft = { payload: "", mapping: null };

export async function messagePage({ network: wanted }, signal) {
  const { viewer } = await request("{ viewer { scopes networks } }", {}, signal);
  const may = (...scopes) =>
    [...scopes, "MANAGE", "ADMIN"].some((scope) => viewer.scopes.includes(scope));
  const { regions } = may("READ")
    ? await request("{ regions { name networks { name } } }", {}, signal)
    : { regions: [] };
  const networks =
    viewer.networks ?? regions.flatMap((region) => region.networks.map(({ name }) => name));

  const text = h(
    "textarea",
    {
      "aria-label": "Message",
      rows: 14,
      spellcheck: "false",
      autocapitalize: "none",
      placeholder: "A JSON object, an array, or JSON Lines",
      oninput: () => later(true),
    },
    draft.payload,
  );
  const message = new Panel("1. Message", text);
  const suggestions = h("div", {
    class: "suggestions",
    role: "group",
    "aria-label": "Suggested mappings",
  });
  const form = new MappingForm(() => later(false));
  const mapping = new Panel("2. Mapping", suggestions, form.element);
  const result = new Panel("3. What would be stored");
  const sender = sendForm({
    networks,
    regions,
    wanted,
    mayCreate: may() && !viewer.networks,
    maySend: may("INGEST"),
    mayRead: may("READ"),
    contents: () => ({ payload: text.value, mapping: form.mapping, sensor: form.sensor }),
    onChange: () => later(false),
  });

  let timer;
  let attempt = new AbortController();
  let isNewMessage = false;
  function later(hasMessageChanged) {
    isNewMessage ||= hasMessageChanged;
    draft.payload = text.value;
    attempt.abort();
    sender.allow(false);
    clearTimeout(timer);
    timer = setTimeout(update, 250);
  }

  async function update() {
    const current = AbortSignal.any([signal, (attempt = new AbortController()).signal]);
    const payload = text.value;
    try {
      if (!payload.trim()) {
        show(result.body, empty("Paste a message", "Nothing is stored until you send it."));
        return;
      }
      if (payload.length > LONGEST_MESSAGE) {
        throw new ApiError({
          message: "This is too long to try here. Paste a part, or use isotherm import.",
        });
      }
      if (isNewMessage) offer((await request(SUGGEST, { payload }, current)).suggestMappings);
      isNewMessage = false;
      draft.mapping = form.mapping;
      const variables = {
        payload,
        network: sender.network(),
        mapping: form.mapping,
        sensor: form.sensor,
      };
      const { preview } = await request(PREVIEW, variables, current);
      form.offer(preview.properties.map(({ name }) => name));
      show(result.body, outcome(preview));
      sender.allow(preview.events.length > 0);
    } catch (error) {
      if (!current.aborted) show(result.body, failure(error));
    }
  }

  let suggested;
  function offer(mappings) {
    // Changing a value in the message must not undo the viewer's own mapping.
    if (JSON.stringify(mappings) === suggested) return;
    suggested = JSON.stringify(mappings);
    if (mappings.length) form.mapping = mappings[0];
    show(
      mapping.aside,
      mappings.length ? "Suggested from the message" : "No suggestion; name the properties",
    );
    show(
      suggestions,
      mappings.length > 1 &&
        mappings.slice(0, 4).map((choice) => {
          const { idProperties, timestampProperty, temperatureProperty } = choice;
          const summary = [idProperties.join(" + "), timestampProperty, temperatureProperty].filter(
            Boolean,
          );
          const onclick = () => {
            form.mapping = choice;
            later(false);
          };
          return h("button", { type: "button", onclick }, summary.join(" · "));
        }),
    );
  }

  const useSample = () => {
    text.value = sampleMessage();
    later(true);
  };
  show(message.aside, h("button", { type: "button", onclick: useSample }, "Use a sample"));
  if (draft.mapping) form.mapping = draft.mapping;
  else isNewMessage = true;
  await update();

  return [
    heading({
      title: "Try a message",
      about: "Paste what a device sends, and see what Isotherm makes of it.",
    }),
    h(
      "div",
      { class: "columns halves" },
      h("div", null, message.element, mapping.element),
      h("div", null, result.element, new Panel("4. Send", sender.element).element),
    ),
  ];
}

function outcome({ events, temperatures, rejections, warnings }) {
  const section = (title, items, render) =>
    items.length > 0 && [
      h("h3", null, title, items.length > ROWS_SHOWN && h("small", null, ` first ${ROWS_SHOWN}`)),
      render(items.slice(0, ROWS_SHOWN)),
    ];
  const totals = [
    count(events.length, "event"),
    count(temperatures.length, "reading"),
    count(rejections.length + warnings.length, "problem"),
  ];
  return [
    h("p", { class: "totals", role: "status" }, totals.join(" · ")),
    section("Rejected", rejections, (problems) => problemList(problems, "rejected")),
    section("Warnings", warnings, (problems) => problemList(problems, "warned")),
    section("Readings", temperatures, (readings) =>
      scroller(
        "Readings",
        table(
          ["Sensor", "Time", "Temperature"],
          readings.map((reading) => [
            reading.sensorName,
            eventTime(reading),
            degrees(reading.value, 2),
          ]),
        ),
      ),
    ),
    section("Columns", events, (shown) =>
      scroller("Columns", eventTable(shown, { Time: eventTime })),
    ),
  ];
}
