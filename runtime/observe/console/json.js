// JSON in which 64-bit integers stay exact.

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Like `JSON.parse`, but an integer that a double cannot hold becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Such integers pass through the parser as strings, under a mark that no data can foresee.
  const mark = `${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
  const marked = text.replace(tokens, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function showJson(value) {
  if (Array.isArray(value)) return `[${value.map(showJson).join(', ')}]`;
  if (value && typeof value === 'object') {
    const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}: ${showJson(member)}`);
    return `{${members.join(', ')}}`;
  }
  return typeof value === 'string' ? JSON.stringify(value) : String(value ?? null);
}
