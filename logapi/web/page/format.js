import { settings } from "./settings.js";

/**
 * Returns a time as 2026-01-02T15:04:05.000, in the zone that the reader has chosen.
 * @param {number} time
 */
export function wallClock(time) {
  const offset = settings.utc ? 0 : new Date(time).getTimezoneOffset() * 60_000;
  return new Date(time - offset).toISOString().slice(0, -1);
}

/**
 * The reverse of wallClock. It returns zero for empty text.
 * @param {string} text
 */
export function parseWallClock(text) {
  return text ? Date.parse(settings.utc ? `${text}Z` : text) : 0;
}

const months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** @param {number} time */
export function day(time) {
  const text = wallClock(time);
  return `${months[Number(text.slice(5, 7)) - 1]} ${text.slice(8, 10)}`;
}

/**
 * Returns the time of day, as exact as a step of that length needs.
 * @param {number} time
 */
export function clock(time, step = 1) {
  const text = wallClock(time).slice(11);
  if (step >= 60_000) {
    return text.slice(0, 5);
  }
  return step >= 1000 ? text.slice(0, 8) : text;
}

/**
 * Writes a message's times as those of the lines are written.
 * @param {string} message
 */
export function inChosenZone(message) {
  return message.replace(/(?<= )\d{4}-\d\d-\d\dT[\d:.]+Z/g, (text) => {
    const time = Date.parse(text);
    return Number.isNaN(time) ? text : `${day(time)} ${clock(time, text.includes(".") ? 1 : 1000)}`;
  });
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} time */
export function age(time) {
  const minutes = Math.max(Math.floor((Date.now() - time) / 60_000), 0);
  if (minutes < 120) {
    return `${minutes} min`;
  }
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

const numbers = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value) {
  return numbers.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {string} message */
export function sentence(message) {
  // A message may start with a name, whose letter case matters.
  const text = /^(?!sweepd|kubectl)[a-z]+:? /.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
  return /[.?]$/.test(text) || text.includes("\n") ? text : `${text}.`;
}
