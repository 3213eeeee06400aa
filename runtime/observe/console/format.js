// Numbers and times as text. Times are in the cluster's zone, or in UTC while that is unknown.

/** @param {string} timeZone */
function calendarOf(timeZone) {
  const two = '2-digit';
  const date = /** @type {const} */ ({ year: 'numeric', month: two, day: two });
  return new Intl.DateTimeFormat('en', { timeZone, ...date, hour: two, minute: two, second: two, hourCycle: 'h23' });
}

let calendar = calendarOf('UTC');
export let zone = 'UTC';

/** @param {string} name */
export function setZone(name) {
  if (name === zone) return;
  try {
    calendar = calendarOf(name);
    zone = name;
  } catch {
    // The browser does not know that zone. The header names the one in use.
  }
}

/** @param {number} time */
export function dateTime(time) {
  const part = Object.fromEntries(calendar.formatToParts(time).map(({ type, value }) => [type, value]));
  return `${part.year}-${part.month}-${part.day} ${part.hour}:${part.minute}:${part.second}`;
}

/** @param {number} time */
export const day = (time) => dateTime(time).slice(0, 10);

/** @param {number} time */
export const clock = (time) => dateTime(time).slice(11);

/** @param {number} time */
export const minute = (time) => clock(time).slice(0, 5);

const grouped = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const abridged = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number | null | undefined} number */
export const count = (number) => (number == null ? '–' : grouped.format(number));

/** @param {number} number */
export const compact = (number) => abridged.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** @param {number | undefined} size */
export function bytes(size) {
  if (size === undefined) return '–';
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const scaled = size / 1024 ** power;
  return `${count(scaled < 10 ? scaled : Math.round(scaled))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {number | undefined} length In milliseconds. */
export function duration(length) {
  if (length === undefined) return '–';
  const seconds = Math.max(0, Math.floor(length / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** @param {string} name Such as `login_failed`. */
export const words = (name) => name.replaceAll('_', ' ');

/** Orders names as people do: T2 before T10. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;
