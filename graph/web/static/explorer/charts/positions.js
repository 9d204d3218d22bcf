import { svg } from "../dom.js";
import { number } from "../format.js";

const [WIDTH, HEIGHT, MARGIN] = [360, 210, 28];
const METRES_PER_DEGREE = 111_200;

/**
 * Sensors to scale, north up. It needs no map service.
 * Returns the picture and, by sensor name, the dots to colour.
 */
export function positionPlot(sensors, linkTo) {
  const points = inMetres(sensors);
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const extent = (values) => Math.max(Math.max(...values) - Math.min(...values), 10);
  const middle = (values) => (Math.max(...values) + Math.min(...values)) / 2;
  const zoom = Math.min((WIDTH - 2 * MARGIN) / extent(xs), (HEIGHT - 2.4 * MARGIN) / extent(ys));

  const dots = new Map();
  const marks = sensors.map(({ name, latitude, longitude }, i) => {
    const cx = WIDTH / 2 + (xs[i] - middle(xs)) * zoom;
    const cy = HEIGHT / 2 - 6 - (ys[i] - middle(ys)) * zoom;
    dots.set(name, svg("circle", { cx, cy, r: 8 }));
    // The list of sensors has the same links, so the keyboard skips these.
    return svg(
      "a",
      { href: linkTo(name), tabindex: -1 },
      svg("title", null, `${name} (${latitude}, ${longitude})`),
      dots.get(name),
    );
  });

  const element = svg(
    "svg",
    {
      class: "positions",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "Positions of the sensors",
    },
    scaleBar(zoom),
    svg("text", { x: WIDTH - 10, y: HEIGHT - 9, "text-anchor": "end" }, "N ↑"),
    marks,
  );
  return { element, dots };
}

/** Measured from the first sensor, so that a network across the date line stays together. */
function inMetres(sensors) {
  const [origin] = sensors;
  const latitude = sensors.reduce((sum, sensor) => sum + sensor.latitude, 0) / sensors.length;
  const narrowing = Math.cos((latitude * Math.PI) / 180);
  return sensors.map((sensor) => ({
    x: (((sensor.longitude - origin.longitude + 540) % 360) - 180) * narrowing * METRES_PER_DEGREE,
    y: (sensor.latitude - origin.latitude) * METRES_PER_DEGREE,
  }));
}

function scaleBar(zoom) {
  const longest = WIDTH / 4 / zoom;
  const power = 10 ** Math.floor(Math.log10(longest));
  const metres = [5, 2, 1].map((digit) => digit * power).find((length) => length <= longest);
  const label = metres < 1000 ? `${number(metres)} m` : `${number(metres / 1000)} km`;
  return [
    svg("path", { d: `M10 ${HEIGHT - 15}v5h${metres * zoom}v-5` }),
    svg("text", { x: 16 + metres * zoom, y: HEIGHT - 9 }, label),
  ];
}
