import { field, h, show } from "../dom.js";

const TEXTS = [
  "timestampProperty",
  "temperatureProperty",
  "timeZone",
  "timestampFormat",
  "latitudeProperty",
  "longitudeProperty",
];

/** The fields that the form edits, as a GraphQL selection. */
export const MAPPING_FIELDS = `idProperties unit scale arrivalTimeFallback ${TEXTS.join(" ")}`;

export class MappingForm {
  #properties = h("datalist", { id: "properties" });
  #more;

  constructor(onEdit) {
    const text = (name, attributes) =>
      h("input", {
        name,
        spellcheck: "false",
        autocapitalize: "none",
        autocomplete: "off",
        ...attributes,
      });
    const property = (name, placeholder = "none") =>
      text(name, { list: "properties", placeholder });
    const units = [
      ["CELSIUS", "°C"],
      ["FAHRENHEIT", "°F"],
      ["KELVIN", "K"],
    ];
    this.#more = h(
      "details",
      null,
      h("summary", null, "More"),
      h(
        "div",
        { class: "fields" },
        field("Second part of the ID", property("id2")),
        field("Third part of the ID", property("id3")),
        field("Multiply the temperature by", text("scale", { type: "number", step: "any" })),
        field("Zone of times without an offset", text("timeZone", { placeholder: "UTC" })),
        field("Time format", text("timestampFormat", { placeholder: "%d/%m/%Y %H:%M" })),
        field("Latitude", property("latitudeProperty")),
        field("Longitude", property("longitudeProperty")),
        field("Sensor name, if the message has no ID", text("sensor")),
        h(
          "label",
          { class: "check" },
          h("input", { name: "arrivalTimeFallback", type: "checkbox" }),
          "Use arrival for a missing time",
        ),
      ),
    );
    this.element = h(
      "form",
      { oninput: onEdit, onsubmit: (event) => event.preventDefault() },
      h(
        "div",
        { class: "fields" },
        field("Sensor ID", property("id1")),
        field("Time", property("timestampProperty", "time of arrival")),
        field("Temperature", property("temperatureProperty")),
        field(
          "Sent in",
          h(
            "select",
            { name: "unit" },
            units.map(([value, symbol]) => h("option", { value }, symbol)),
          ),
        ),
      ),
      this.#more,
      this.#properties,
    );
  }

  get sensor() {
    return this.element.elements.sensor.value || null;
  }

  get mapping() {
    const inputs = this.element.elements;
    const text = (name) => inputs[name].value.trim() || null;
    return {
      ...Object.fromEntries(TEXTS.map((name) => [name, text(name)])),
      idProperties: ["id1", "id2", "id3"].map(text).filter(Boolean),
      timeZone: text("timeZone") ?? "UTC",
      unit: inputs.unit.value,
      scale: Number(text("scale") ?? 1),
      arrivalTimeFallback: inputs.arrivalTimeFallback.checked,
    };
  }

  set mapping(mapping) {
    const inputs = this.element.elements;
    for (const name of [...TEXTS, "unit", "scale"]) inputs[name].value = mapping[name] ?? "";
    for (const n of [1, 2, 3]) inputs[`id${n}`].value = mapping.idProperties[n - 1] ?? "";
    inputs.arrivalTimeFallback.checked = mapping.arrivalTimeFallback;
    this.#more.open ||=
      mapping.idProperties.length !== 1 || mapping.timestampFormat !== null || mapping.scale !== 1;
  }

  /** Offers these property names as the viewer types. */
  offer(names) {
    show(
      this.#properties,
      [...new Set(names)].map((value) => h("option", { value })),
    );
  }
}
