// Calls the node's commands, as any client does.

import { parseJson } from './json.js';

/** @typedef {import('./types.js').Results} Results */

const tokenKey = 'troupe.token';

/** Gets the events `answered` and `silent` as calls end, and `unauthorized` when the node wants another token. */
export const link = new EventTarget();

export class Failure extends Error {
  /**
   * @param {string} method
   * @param {number} status The HTTP status, or 0 if no answer came.
   * @param {string} code
   * @param {string} message
   */
  constructor(method, status, code, message) {
    super(message);
    this.method = method;
    this.status = status;
    this.code = code;
  }

  /** Whether the same call will fail again. */
  get isFinal() {
    return [400, 401, 403, 404].includes(this.status);
  }
}

export const savedToken = () => sessionStorage.getItem(tokenKey);

/** @param {string | null} token */
export function saveToken(token) {
  if (token === null) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, token);
}

/** @param {string | null} token */
function headersFor(token) {
  const headers = new Headers({ 'Content-Type': 'application/json' });
  // A header holds bytes, one for each character.
  if (token) headers.set('Authorization', `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`);
  return headers;
}

/**
 * Gives the command's result, or why there is none.
 * @template {keyof Results} Method
 * @param {Method} method
 * @param {object} fields
 * @param {{signal?: AbortSignal, timeout?: number, token?: string | null}} options
 * @returns {Promise<Results[Method] | Failure>}
 */
export async function call(method, fields = {}, { signal, timeout = 35_000, token = savedToken() } = {}) {
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, timeout);
  signal?.addEventListener('abort', abort);
  try {
    const response = await fetch(`api/${method}`, {
      method: 'POST',
      headers: headersFor(token),
      body: JSON.stringify(fields),
      signal: request.signal,
    });
    const body = parseJson(await response.text());
    link.dispatchEvent(new Event('answered'));
    if (response.ok) return body;
    if (response.status === 401 && token === savedToken()) link.dispatchEvent(new Event('unauthorized'));
    return new Failure(method, response.status, body.error, body.message);
  } catch {
    // An answer that is not JSON comes from a proxy in front of the node, and counts as none.
    if (!signal?.aborted) link.dispatchEvent(new Event('silent'));
    return new Failure(method, 0, 'unreachable', 'the node does not answer');
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}
