// The results of the commands that the console calls. Times are milliseconds since 1970.

/**
 * @typedef {object} NodeStatus The figures from `version` on are missing if the node did not answer.
 * @property {string} name
 * @property {string} state
 * @property {number} shards
 * @property {number} copies
 * @property {string} zone
 * @property {string} client
 * @property {string} [version]
 * @property {number} [uptime]
 * @property {number} [actors]
 * @property {number} [connections]
 * @property {number} [memory]
 * @property {number} [memory_budget]
 * @property {number} [disk]
 * @property {string | null} [trouble]
 */

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {boolean} ready
 * @property {boolean} [paused]
 * @property {number} moves
 * @property {number} moving
 * @property {string | null} leader
 * @property {string | null} trouble
 * @property {string} timezone
 * @property {NodeStatus[]} nodes
 * @property {Warning[]} warnings
 */

/**
 * @typedef {object} Terminal
 * @property {string} terminal_no
 * @property {string} agent_id
 * @property {string} [host]
 * @property {string | null} [node]
 * @property {string} state
 * @property {string | null} [reason]
 * @property {number | null} [since]
 * @property {boolean} [held]
 * @property {string | null} [holder]
 * @property {string[]} [tags]
 * @property {Limit[]} [limits]
 */

/**
 * @typedef {object} Preview
 * @property {Trace[]} events
 * @property {{user: string, features: Fields}[]} profiles
 * @property {({rule: string, user: string} & Fields)[]} rewards
 * @property {Warning[]} warnings
 */

/**
 * @typedef {Record<string, unknown>} Fields
 * @typedef {{message: string, count: number}} Warning
 * @typedef {{commands: number, per: string, left: number}} Limit
 * @typedef {{version: number, nodes: {name: string}[], owners: (number | null)[]}} ShardMap
 * @typedef {{shard: number, owner: string | null, copies: string[]}} Place
 * @typedef {{id: string, user: string, action: string, target: string | null, time: number | null, attrs: Fields}} UserEvent
 * @typedef {{stages: {step: string, event: UserEvent}[], to: string[], outcome: string}} Trace
 * @typedef {{action: string, counts: number[], baseline: (number | null)[]}} Series
 * @typedef {{from: number, step: number, actions: Series[]}} Volume
 * @typedef {{alert: string, subject: string, message: string}} Alert
 * @typedef {{stream: string, items: number, oldest: number | null, groups: Group[]}} Stream
 * @typedef {{group: string, lag: number, oldest: number | null, open: number, dropped: number}} Group
 * @typedef {{section: string, name: string}} EntryKey
 * @typedef {EntryKey & {revision: number, text: string}} Entry
 * @typedef {{revision: number, time: number | null, service: string | null, text: string | null}} Version
 */

/**
 * @typedef {{
 *   'actor.list': {total: number, actors: {key: string, rate: number}[]},
 *   'alert.list': {firing: (Alert & {since: number})[], recent: (Alert & {state: string, time: number})[]},
 *   'auth': {service: string},
 *   'cluster.locate': Place,
 *   'cluster.map': ShardMap,
 *   'cluster.status': Status,
 *   'definition.history': {versions?: Version[], entries?: EntryKey[]},
 *   'definition.list': {entries: Entry[]},
 *   'definition.preview': Preview,
 *   'definition.put': {revision: number},
 *   'event.volume': Volume,
 *   'profile.events': {events: UserEvent[], cursor: string | null},
 *   'profile.get': {known: boolean, features: Fields, partial?: string[]},
 *   'stream.list': {streams: Stream[]},
 *   'terminal.list': {terminals: Terminal[]},
 * }} Results
 */

/**
 * @typedef {object} Visit What a page is given when it is opened.
 * @property {string[]} path The parts of the address after the page's name.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the page is left.
 * @property {import('./feed.js').Feed<'cluster.status'>} status
 * @property {import('./feed.js').Feed<'alert.list'>} alerts
 */

export {};
