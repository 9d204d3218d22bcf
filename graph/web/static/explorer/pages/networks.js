// The overview: every network that the key opens, by region.

import { link } from "../address.js";
import { request } from "../api.js";
import { colorScale } from "../charts/colors.js";
import { thumbnail } from "../charts/heatmap.js";
import { empty, h, show } from "../dom.js";
import { ago, count, degrees } from "../format.js";
import { heading } from "../heading.js";
import { byTemperature, lastHeard, loadHeatmap, loadNetwork } from "../network-data.js";
import { affordable, chosenRange } from "../range.js";
import { keepFresh, SECOND } from "../timing.js";

const REGIONS = "{ regions { name networks { name description sensorCount } } }";
const SENSORS_ON_A_CARD = 24;
// Past this, a thumbnail would cost the server more than a glance is worth.
const LARGEST_WITH_THUMBNAIL = 1000;

export async function networksPage(_, signal) {
  const { regions } = await request(REGIONS, {}, signal);
  if (!regions.length) {
    return [
      heading({ title: "Networks" }),
      h(
        "div",
        { class: "panel" },
        empty(
          "No networks yet",
          h("a", { href: link({ page: "message" }) }, "Paste a message from a device"),
          " to create the first one.",
        ),
      ),
    ];
  }
  const networks = regions.flatMap((region) => region.networks);
  const sensors = networks.reduce((sum, network) => sum + network.sensorCount, 0);
  return [
    heading({
      title: "Networks",
      about: `${count(sensors, "sensor")} in ${count(networks.length, "network")}`,
    }),
    h(
      "div",
      { class: "regions" },
      regions.map(({ name, networks }) =>
        h(
          "section",
          {
            "aria-label": name,
            style: { flexGrow: networks.length, flexBasis: `${networks.length * 370}px` },
          },
          h("h2", null, name),
          h(
            "div",
            { class: "cards" },
            networks.map((network) => card(network, signal)),
          ),
        ),
      ),
    ),
  ];
}

function card({ name, description, sensorCount }, signal) {
  const picture = h("div", { class: "thumbnail" });
  const latest = h("strong");
  const facts = h("small", null, count(sensorCount, "sensor"));
  const element = h(
    "a",
    { class: "panel card", href: link({ network: name }) },
    picture,
    h("h3", null, name),
    h("p", null, description),
    latest,
    facts,
  );

  async function refresh() {
    const network = await loadNetwork({ network: name, first: SENSORS_ON_A_CARD }, signal);
    const sorted = byTemperature(network.sensors);
    const [low, high] = [sorted[0], sorted.at(-1)].map((sensor) => degrees(sensor?.latest.value));
    show(latest, sorted.length > 0 && (low === high ? low : [low, h("span", null, " to "), high]));
    show(
      facts,
      network.nextPage && `First ${SENSORS_ON_A_CARD} of `,
      count(network.sensorCount, "sensor"),
      sorted.length > 0 && ` · ${ago(lastHeard(sorted))}`,
    );
    if (!network.extent) return show(picture, "No readings yet");
    if (network.sensorCount > LARGEST_WITH_THUMBNAIL)
      return show(picture, "Open to see its heat map");
    const range = affordable(chosenRange(network.extent, "7d", {}), network);
    const { heatmap, values } = await loadHeatmap(network, range, signal);
    const scale = colorScale(values);
    return show(picture, scale ? thumbnail(heatmap, scale) : "No recent readings");
  }

  // Only cards in view ask the server, however many networks there are.
  let inView;
  const observer = new IntersectionObserver((entries) => {
    inView?.abort();
    if (!entries.at(-1).isIntersecting) return;
    inView = new AbortController();
    const attempt = () =>
      refresh().catch((error) => signal.aborted || show(picture, error.message));
    keepFresh(attempt, 10 * SECOND, AbortSignal.any([signal, inView.signal]));
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return element;
}
