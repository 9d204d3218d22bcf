import { link } from "../address.js";
import { request } from "../api.js";
import { empty, failure, field, h, onSubmit, show } from "../dom.js";
import { count } from "../format.js";

const CREATE = "mutation ($input: NetworkInput!) { createNetwork(input: $input) { name } }";

const INGEST = `mutation ($payload: JSON!, $network: String!, $mapping: MappingInput, $sensor: String) {
  ingest(network: $network, payload: $payload, mapping: $mapping, sensor: $sensor, settle: true) {
    accepted temperatures rejected
  }
}`;

/** Sends `contents()` to one of `networks`, or to a new one that takes its mapping. */
export function sendForm({
  networks,
  regions,
  wanted,
  mayCreate,
  maySend,
  mayRead,
  contents,
  onChange,
}) {
  const option = (value) => h("option", { value, selected: value === wanted }, value);
  const target = h(
    "select",
    {
      onchange: () => {
        arrange();
        onChange();
      },
    },
    mayCreate && h("option", { value: "" }, "A new network"),
    networks.map(option),
  );
  const details = h(
    "fieldset",
    { class: "fields" },
    field(
      "Name",
      h("input", {
        name: "name",
        required: true,
        autocapitalize: "none",
        placeholder: "wine-cellar",
      }),
    ),
    field("Region", h("input", { name: "region", required: true, list: "regions" })),
    h(
      "datalist",
      { id: "regions" },
      regions.map(({ name }) => h("option", { value: name })),
    ),
  );
  const note = h(
    "small",
    null,
    "The mapping applies to this message only. The network keeps its own.",
  );
  const button = h("button", { class: "primary", disabled: true });
  const status = h("div", { role: "status" });

  function arrange() {
    const isNew = !target.value;
    details.hidden = details.disabled = !isNew;
    note.hidden = isNew;
    button.textContent = isNew ? "Create the network and send" : "Send";
  }

  async function send(fields) {
    const variables = contents();
    button.disabled = true;
    try {
      if (!target.value) {
        const [name, region] = [fields.get("name").trim(), fields.get("region").trim()];
        await request(CREATE, { input: { name, region, mapping: variables.mapping } });
        target.append(option(name)); // if sending fails, the next try must not create it again
        target.value = name;
        arrange();
      }
      const network = target.value;
      const { accepted, temperatures, rejected } = (
        await request(INGEST, { ...variables, network })
      ).ingest;
      show(
        status,
        h(
          "p",
          { class: "success" },
          `Stored ${count(accepted, "event")} with ${count(temperatures, "reading")}`,
          rejected ? `, and rejected ${rejected}. ` : ". ",
          mayRead && h("a", { href: link({ network }) }, `Open ${network}`),
        ),
      );
    } catch (error) {
      show(status, failure(error));
    }
    button.disabled = false;
  }

  arrange();
  return {
    element:
      maySend && target.options.length
        ? h(
            "form",
            { class: "stack", onsubmit: onSubmit(send) },
            field("To", target),
            details,
            note,
            button,
            status,
          )
        : empty(
            "This key cannot send from here",
            "That takes the INGEST scope and a network to send to.",
          ),
    network: () => target.value || null,
    allow: (isAllowed) => {
      button.disabled = !isAllowed;
    },
  };
}
