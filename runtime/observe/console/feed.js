// Keeps one command's result current.

import { call, Failure } from './api.js';

/** @typedef {import('./types.js').Results} Results */

const retryMs = 1000;
const refusedRetryMs = 15_000;

/** @template {keyof Results} Method */
export class Feed {
  /** @type {Results[Method] | undefined} The last result. It outlasts a failure that may pass. */
  data;
  /** @type {Failure | undefined} Set while the latest call has failed. */
  failure;
  /** When `data` came. */
  time = 0;

  #method;
  #fields;
  #options;
  #changes = new EventTarget();
  #request = new AbortController();
  #timer = 0;
  /** Whether `data` answers other fields than the present ones. */
  #isSuperseded = false;

  /**
   * Calls at once, and then `every` so many milliseconds while the tab shows, until `signal` aborts.
   * @param {Method} method
   * @param {object} fields
   * @param {{every: number, signal: AbortSignal, timeout?: number}} options
   */
  constructor(method, fields, options) {
    this.#method = method;
    this.#fields = fields;
    this.#options = { timeout: 15_000, ...options };
    const { signal } = options;
    signal.addEventListener('abort', () => this.#cancel());
    document.addEventListener('visibilitychange', () => document.hidden || this.refresh(), { signal });
    /** Settles once the first call has ended. */
    this.started = this.refresh();
  }

  /**
   * Runs `listener` now, and after each call.
   * @param {() => void} listener
   * @param {AbortSignal} [signal] For a listener that ends before the feed does.
   */
  watch(listener, signal) {
    this.#changes.addEventListener('change', listener, { signal });
    listener();
  }

  /**
   * Goes on with other fields.
   * @param {object} fields
   */
  async ask(fields) {
    this.#fields = fields;
    this.#isSuperseded = true;
    await this.refresh();
  }

  /** Calls now. An answer that is still on its way is dropped, so an older one never follows a newer. */
  async refresh() {
    this.#cancel();
    if (this.#options.signal.aborted) return;
    const { signal } = (this.#request = new AbortController());
    const began = performance.now();
    const result = await call(this.#method, this.#fields, { signal, timeout: this.#options.timeout });
    if (signal.aborted) return;

    // A slow command is asked less often, so that watching a busy cluster adds little to its work.
    let pause = Math.max(this.#options.every, Math.min(4 * (performance.now() - began), 10_000));
    if (result instanceof Failure) {
      this.failure = result;
      if (result.isFinal || this.#isSuperseded) this.data = undefined;
      pause = result.isFinal ? refusedRetryMs : retryMs;
    } else {
      this.data = result;
      this.failure = undefined;
      this.time = Date.now();
      this.#isSuperseded = false;
    }
    this.#timer = setTimeout(() => document.hidden || this.refresh(), pause);
    this.#changes.dispatchEvent(new Event('change'));
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#request.abort();
  }
}
