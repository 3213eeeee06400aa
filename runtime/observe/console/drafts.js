// Edits that are not applied yet, and samples. They last as long as the tab, through reloads too.

/**
 * @typedef {import('./types.js').EntryKey} EntryKey
 * @typedef {{text: string, revision: number, base: string}} Draft `revision` and `base` are those of what was edited.
 * @typedef {{text: string, pipeline: string}} Sample
 */

/** @template T */
class Shelf {
  #key;
  /** @type {Map<string, T>} */
  #items;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
    this.#items = new Map(JSON.parse(sessionStorage.getItem(key) ?? '[]'));
  }

  /** @returns {EntryKey[]} */
  keys() {
    return [...this.#items.keys()].map((key) => JSON.parse(key));
  }

  /** @param {EntryKey} entry */
  get({ section, name }) {
    return this.#items.get(JSON.stringify({ section, name }));
  }

  /**
   * @param {EntryKey} entry
   * @param {T | undefined} item
   */
  set({ section, name }, item) {
    const key = JSON.stringify({ section, name });
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    try {
      sessionStorage.setItem(this.#key, JSON.stringify([...this.#items]));
    } catch {
      // The browser's storage is full. The item still lasts until the page is reloaded.
    }
  }

  clear() {
    this.#items.clear();
    sessionStorage.removeItem(this.#key);
  }
}

/** @type {Shelf<Draft>} */
export const drafts = new Shelf('troupe.drafts');

/** @type {Shelf<Sample>} */
export const samples = new Shelf('troupe.samples');

export const hasDrafts = () => drafts.keys().length > 0;

export function discardDrafts() {
  drafts.clear();
  samples.clear();
}
