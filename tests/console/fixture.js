// The definitions and the made-up events that the tests look at.

export const tokens = { operator: 'operator-token-for-tests', support: 'support-token-for-tests' };

export const hostile = '<img src=x onerror=alert(1)>';

export const secret = 'a-key-that-must-not-show';

export const definitions = (host) => `
cluster: {name: example, timezone: Asia/Shanghai}
hosts:
  gds:
    driver: line
    address: "${host}"
    login: [{send: "SI {terminal_no} {password}", expect: "^OK", denied: "^BAD PASSWORD"}]
    reset: {send: IG, expect: "^OK"}
terminals:
  - {terminal_no: T01, agent_id: PEK001, host: gds, password: sesame, tags: [printer],
     limits: [{commands: 20, per: 1s}, {commands: 100000, per: month, used: 31000}]}
  - {terminal_no: T02, agent_id: PEK001, host: gds, password: sesame,
     limits: [{commands: 20, per: 1s}, {commands: 100000, per: month, used: 96000}]}
  - {terminal_no: T03, agent_id: PEK001, host: gds, password: mistyped,
     limits: [{commands: 20, per: 1s}, {commands: 100000, per: month}]}
  - {terminal_no: T04, agent_id: SHA002, host: gds, password: sesame}
features:
  views_7d: {fn: count, action: view, days: 7}
  spend_30d: {fn: sum, of: amount, action: buy, days: 30}
  favourites: {fn: top, of: target, limit: 3, days: 30}
  last_order: {fn: last, of: order, action: order}
pipelines:
  orders:
    parse: {format: csv, user: buyer, action: {value: buy}, target: sku, time: now}
    transform:
      - {compute: quantity * price, into: amount}
      - {hash: [phone], key: ${secret}}
    send: [profiles, {stream: large_orders, where: {amount: {gte: 100}}}]
rules:
  good_customer: {action: buy, when: {spend_30d: {gte: 100000}}, once: ever, emit: rewards}
alerts: {every: 500ms, login: 2s}
services:
  - {name: operator, token: ${tokens.operator}, allow: ["*"]}
  - {name: support, token: ${tokens.support}, allow: [cluster.status, profile.events]}
`;

export const step = 300_000;
const day = 86_400_000;

/** The start of the bucket that was filling when the tests began. */
export const began = Math.floor(Date.now() / step) * step;

/** The events of an action in the bucket that is `back` steps before `began`, on a day that is `daysAgo`. */
export function volumeOf(action, back, daysAgo) {
  const wave = { view: 9, search: 5, buy: 3 }[action] * (1.2 + Math.cos(back / 14));
  const isOutage = action === 'buy' && daysAgo === 0 && back < 9;
  return isOutage ? 0 : Math.round(wave) + ((((back + 3) ** 2 * (daysAgo + 7)) % 11) % 3);
}

/** Six hours of a crowd's events, today and on each of three earlier days. */
export function crowd() {
  const events = [];
  for (const daysAgo of [0, 1, 2, 3])
    for (let back = daysAgo === 0 ? 1 : -2; back <= 72; ++back)
      for (const action of ['view', 'search', 'buy'])
        for (let index = volumeOf(action, back, daysAgo); index > 0; --index) {
          const time = began - daysAgo * day - back * step + index * 1000;
          const attrs = action === 'buy' ? { amount: 20 + (events.length % 90) } : { stars: 1 + (events.length % 5) };
          events.push({ user: `u${events.length % 199}`, action, target: `shop${events.length % 23}`, time, attrs });
        }
  return events;
}
