// Temperatures arrive in Celsius and times in UTC. They are shown in the viewer's unit and zone.

import { DAY, HOUR, MINUTE, SECOND } from "./timing.js";

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const unit = () => localStorage.getItem("isotherm:unit") ?? "°C";
export const setUnit = (symbol) => localStorage.setItem("isotherm:unit", symbol);

export const inUnit = (celsius) =>
  celsius === null || unit() === "°C" ? celsius : celsius * 1.8 + 32;

export const number = (value, digits = 0) =>
  value
    .toLocaleString([], {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      signDisplay: "negative",
      notation: Math.abs(value) < 1e9 ? "standard" : "scientific",
    })
    .replace("-", "−");

export const degrees = (celsius, digits = 1) =>
  celsius == null ? "–" : `${number(inUnit(celsius), digits)}\u00a0${unit()}`;

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

const dateFormat = (options) => new Intl.DateTimeFormat([], options);
const MINUTES = dateFormat({ dateStyle: "medium", timeStyle: "short" });
const SECONDS = dateFormat({ dateStyle: "medium", timeStyle: "medium" });

export const toMinute = (time) => MINUTES.format(new Date(time));
export const toSecond = (time) => SECONDS.format(new Date(time));
export const period = ({ from, to }) => MINUTES.formatRange(from, to);

const TICKS = {
  second: dateFormat({ timeStyle: "medium" }),
  minute: dateFormat({ timeStyle: "short" }),
  day: dateFormat({ month: "short", day: "numeric" }),
  month: dateFormat({ month: "short", year: "numeric" }),
};

/** The label of a tick on an axis whose ticks are `step` apart. */
export function tick(time, step) {
  const isMidnight = new Date(time).setHours(0, 0, 0, 0) === time;
  if (step >= 28 * DAY) return TICKS.month.format(time);
  if (step >= DAY || isMidnight) return TICKS.day.format(time);
  return (step >= MINUTE ? TICKS.minute : TICKS.second).format(time);
}

export function ago(timestamp) {
  const age = Date.now() - Date.parse(timestamp);
  if (age < -MINUTE || age > 30 * DAY) return toMinute(timestamp);
  if (age < 10 * SECOND) return "just now";
  const units = [
    [DAY, "d"],
    [HOUR, "h"],
    [MINUTE, "min"],
    [SECOND, "s"],
  ];
  const [length, symbol] = units.find(([length]) => age >= length);
  return `${Math.floor(age / length)} ${symbol} ago`;
}

/** A column's value as text. */
export const cell = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Cuts out the middle, since sensors' names tend to differ at the end. */
export function shortened(name, most) {
  const letters = [...name];
  if (letters.length <= most) return name;
  const head = Math.floor((most - 1) / 2);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}
