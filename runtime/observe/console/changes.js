// Notes what differs between one look at the cluster and the next.

import { plural } from './format.js';

const keptNotes = 50;
const recentMs = 60_000;

export class Changes {
  /** @type {{time: number, text: string}[]} Newest first. */
  notes = [];
  /** @type {Map<string, string> | undefined} */
  #states;
  /** @type {(string | null)[] | undefined} */
  #owners;
  /** @type {{time: number, from: string | null}[]} Each shard's last move. */
  #moves = [];

  /** @param {import('./types.js').NodeStatus[]} nodes */
  seeNodes(nodes) {
    const before = this.#states;
    const now = (this.#states = new Map(nodes.map(({ name, state }) => [name, state])));
    if (!before) return;
    for (const [name, state] of now) if (before.get(name) !== state) this.#note(`Node ${name} is ${state}`);
    for (const name of before.keys()) if (!now.has(name)) this.#note(`Node ${name} was removed`);
  }

  /** @param {(string | null)[]} owners */
  seeOwners(owners) {
    /** @type {Map<string, number>} */
    const moves = new Map();
    this.#owners?.forEach((before, shard) => {
      if (before === owners[shard]) return;
      const way = `from ${before ?? 'no owner'} to ${owners[shard] ?? 'no owner'}`;
      moves.set(way, (moves.get(way) ?? 0) + 1);
      this.#moves[shard] = { time: Date.now(), from: before };
    });
    this.#owners = owners;
    for (const [way, shards] of moves) this.#note(`${plural(shards, 'shard')} moved ${way}`);
  }

  /** Each shard's former owner if it has just moved, and else undefined. */
  formerOwners() {
    return Array.from(this.#moves, (move) => (move && Date.now() - move.time < recentMs ? move.from : undefined));
  }

  /** @param {string} text */
  #note(text) {
    this.notes = [{ time: Date.now(), text }, ...this.notes].slice(0, keptNotes);
  }
}
