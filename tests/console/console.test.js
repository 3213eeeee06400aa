// The console in Chromium, against real nodes. `./dev console` runs it.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { after, before, describe, it } from 'node:test';

import { launch, numbers, panel, press, row, screenshot, shows, withConsole } from './browser.js';
import { Cluster, eventually, killAll, startHost } from './cluster.js';
import { began, crowd, definitions, hostile, secret, step, tokens, volumeOf } from './fixture.js';

/** A time as the console gives it for Asia/Shanghai. */
const inShanghai = (time) => new Date(time + 8 * 3_600_000).toISOString().slice(0, 19).replace('T', ' ');

describe('the console', () => {
  let browser;
  /** Three nodes, with services. */
  let trio;
  /** One node with none, which anyone who reaches it may drive. */
  let lone;

  before(async () => {
    const host = await startHost();
    [browser, trio, lone] = await Promise.all([
      launch(),
      Cluster.start(['a', 'b', 'c'], definitions(host), tokens.operator),
      Cluster.start(['a'], 'features: {seen: {fn: count}}'),
    ]);
    await trio.call('event.put', { events: crowd(), history: true });
  });

  after(() => Promise.all([browser?.close(), killAll()]));

  const visit = (hash, use, options) => withConsole(browser, trio, { hash, ...options }, use);
  const entry = async (name) => (await trio.call('definition.list')).entries.find((each) => each.name === name);
  const box = (page, name) => page.getByRole('textbox', { name, exact: true });
  const follow = (page, name) => page.getByRole('navigation', { name: 'Pages' }).getByRole('link', { name }).click();

  it('asks for a token, and shows a service only what it may see', () =>
    visit(
      '#users/u1',
      async (page) => {
        const signIn = async (token) => {
          await page.getByLabel('Service token').fill(token);
          await page.keyboard.press('Enter');
        };
        await signIn('not-the-token-of-any-service');
        await shows(page.getByRole('alert'), 'No service has that token.');
        await screenshot(page, 'sign-in');

        await signIn(tokens.support);
        await shows(panel(page, 'Profile'), 'Not permitted', 'profile.get');
        await shows(panel(page, 'Timeline'), /view shop\d+/);
        await screenshot(page, 'not-permitted');
        await page.reload();
        await shows(page.getByRole('banner'), 'support');
        assert.equal(page.url(), `${trio.origin}/#users/u1`);
        assert.deepEqual(await page.context().cookies(), []);

        await press(page, 'Sign out');
        await page.getByLabel('Service token').waitFor();
        assert.doesNotMatch(
          await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])),
          /token-for-tests/,
        );
        await signIn(tokens.operator);
        await shows(panel(page, 'Profile'), /views_7d \d+/);

        await page.evaluate(() => sessionStorage.setItem('troupe.token', 'a-token-that-was-withdrawn'));
        await shows(page.getByRole('alert'), 'no longer accepted');
      },
      { token: null, failures: /status of 40[13]/ },
    ));

  it('lists terminals by agent, with their state and quota', async () => {
    const { lease } = await trio.call('terminal.acquire', {
      agent_id: 'PEK001',
      terminal_no: 'T01',
      hold: '1m',
      wait: '15s',
    });
    await visit('#terminals', async (page) => {
      await shows(row(page, 'PEK001'), '2 of 3 logged in · 1 held');
      await shows(row(page, 'T01'), 'printer', 'logged in', 'operator', /68,9\d\d of 100,000 \/ month/);
      await shows(row(page, 'T03'), 'login failed', 'BAD PASSWORD');
      await screenshot(page, 'terminals');

      await page.getByRole('button', { name: 'Under 10% of quota' }).click();
      await numbers(row(page, /T0\d/), 1);
      await page.reload();
      await shows(row(page, /T0\d/), 'T02');

      await page.goto(`${trio.origin}/#terminals/SHA002`);
      await shows(row(page, /T0\d/), 'T04', 'No limit');
    });
    await trio.call('terminal.release', { lease });
  });

  it('pages through 5,000 terminals and 200 actions', () => {
    const terminals = Array.from({ length: 5000 }, (_, index) => ({
      terminal_no: `T${index}`,
      agent_id: `A${Math.floor(index / 40)}`,
      state: 'logged_in',
      limits: [{ commands: 5000, per: 'day', left: index }],
    }));
    const flat = (level) => Array(288).fill(level);
    const actions = Array.from({ length: 200 }, (_, index) => ({
      action: `act${index}`,
      counts: flat(index),
      baseline: flat(index === 7 ? 90 : index),
    }));
    const prepare = async (page) => {
      await page.route('**/api/terminal.list', (route) => route.fulfill({ json: { terminals } }));
      await page.route('**/api/event.volume', (route) =>
        route.fulfill({ json: { from: began - 287 * step, step, actions } }),
      );
    };
    return visit(
      '#terminals',
      async (page) => {
        await press(page, 'Next');
        await shows(panel(page, 'By agent'), '101–200 of 5,000', 'T100 ', 'T199 ');
        await page.keyboard.press('/');
        await page.keyboard.type('t4999');
        await shows(row(page, /T\d/), 'T4999', '4,999 of 5,000 / day');

        await follow(page, 'Volume');
        await numbers(page.locator('.chart'), 12);
        await shows(page.getByRole('region').first(), 'act199');
        await page.getByLabel('Order').selectOption('oddest');
        await shows(page.getByRole('region').first(), 'act7 ', '84 in the last 60 min, baseline 1,080 (−92%)');
      },
      { prepare },
    );
  });

  it('shows a profile exactly, and pages through its timeline', async () => {
    const user = 'keen/1?#%';
    const start = began - 5 * 86_400_000;
    const events = Array.from({ length: 120 }, (_, index) => ({
      user,
      action: 'view',
      target: `page${index}`,
      time: start + index * 1000,
    }));
    await trio.call('event.put', { events });
    await visit('#users', async (page) => {
      await page.getByLabel('User id').fill(user);
      await page.keyboard.press('Enter');
      const timeline = panel(page, 'Timeline');
      const { shard, owner } = await trio.call('cluster.locate', { user });
      await shows(panel(page, 'Profile'), 'views_7d 120', `Shard ${shard}, on node ${owner}`);
      await shows(timeline, `${inShanghai(start + 119_000).slice(11)} view page119`, 'page70');
      await press(timeline, 'Older');
      await shows(timeline, 'Page 2', 'page69', 'page20');
      await press(timeline, 'Older');
      await numbers(row(timeline, 'view'), 20);
      assert.ok(await timeline.getByRole('button', { name: 'Older' }).isDisabled());
      await press(timeline, 'Newest');

      const attrs =
        '{"order": 9007199254740993, "low": -9223372036854775807, "code": "9007199254740993", "amount": 86.5}';
      await trio.call(
        'event.put',
        `{"events": [{"user": "${user}", "action": "order", "target": "tea", "attrs": ${attrs}}]}`,
      );
      await shows(
        timeline,
        'order 9007199254740993',
        'low -9223372036854775807',
        'code "9007199254740993"',
        'amount 86.5',
      );
      await shows(panel(page, 'Profile'), 'last_order 9007199254740993');

      await page.getByLabel('Only this action').fill('view');
      await page.getByLabel('up to').fill(
        inShanghai(start + 60_000)
          .slice(0, 16)
          .replace(' ', 'T'),
      );
      await press(timeline, 'Filter');
      await shows(row(timeline, 'page').first(), 'page60');

      await page.goto(`${trio.origin}/#users/nobody`);
      await shows(panel(page, 'Profile'), 'Nothing is known');
      await page.goto(`${trio.origin}/#users/u1`);
      await shows(timeline, /view shop\d+/);
      await screenshot(page, 'user');
    });
  });

  it('draws each action against its baseline', () =>
    visit('#volume?hours=6', async (page) => {
      for (const action of ['view', 'search', 'buy'])
        await shows(panel(page, action), /in the last 60 min, baseline \d+/);
      await panel(page, 'buy').getByText('alert', { exact: true }).waitFor();
      await screenshot(page, 'volume');
      await page.getByRole('link', { name: 'buy', exact: true }).click();
      await numbers(page.locator('.chart'), 1);

      // The clock may have entered a new bucket, so the keys go back until they reach the one that is meant.
      const back = 3;
      const wanted = `${inShanghai(began - back * step).slice(5, 16)}–`;
      await page.locator('.chart').focus();
      await eventually(async () => {
        await page.keyboard.press('ArrowLeft');
        assert.ok((await page.locator('.reading').innerText()).startsWith(wanted));
      });
      const median = [1, 2, 3].map((daysAgo) => volumeOf('buy', back, daysAgo)).sort((a, b) => a - b)[1];
      await shows(page.locator('.reading'), new RegExp(`: 0, baseline ${median}$`));
      for (const line of ['.counts', '.baseline'])
        assert.ok((await page.locator(`.chart ${line}`).boundingBox()).height > 100);
      await screenshot(page, 'action');
    }));

  it('shows how far the readers of a stream lag', async () => {
    await trio.call('stream.read', { stream: 'large_orders', group: 'billing' });
    await trio.call('pipeline.put', {
      pipeline: 'orders',
      records: [{ data: 'buyer,sku,quantity,price\nu5,tea,30,4\nu6,tea,50,4\n' }],
    });
    await visit('#streams', async (page) => {
      await shows(row(page, 'large_orders'), /large_orders 2 .* billing 2 /);
      await screenshot(page, 'streams');
    });
  });

  it('edits a pipeline: previews it, applies it, and rolls it back', () =>
    visit(
      '#definitions/pipelines/orders',
      async (page) => {
        const first = await entry('orders');
        const text = box(page, 'Definition');
        assert.equal(await text.inputValue(), first.text);
        assert.ok(first.text.includes('<hidden>') && !first.text.includes(secret));
        await box(page, 'Sample').fill(
          'buyer,sku,quantity,price,phone\nnewcomer,tea,30,4,555\nnewcomer,cup,some,4,555\n',
        );

        await text.fill('parse: {format: csv, user: buyer, action: {value: buy}, time: now}\ntransfrom: []\n');
        await press(page, 'Preview');
        await shows(panel(page, 'Preview'), 'line 2:', 'transfrom');
        assert.equal(
          await text.evaluate((area) => area.value.slice(area.selectionStart, area.selectionEnd)),
          'transfrom: []',
        );

        const edited = first.text.replace('quantity * price', 'quantity * price * 2');
        await text.fill(edited);
        await page.keyboard.press('Control+Enter');
        await shows(
          page.getByRole('article', { name: 'Event 1' }),
          /accepted.* parse .* compute amount 240 hash phone 555 phone "[0-9a-f]{32}" send .*large_orders/,
        );
        await shows(page.getByRole('article', { name: 'Event 2' }), 'rejected', 'not a number');
        await shows(panel(page, 'Features'), 'newcomer', 'spend_30d 240');
        assert.equal((await trio.call('profile.get', { user: 'newcomer' })).known, false);
        await screenshot(page, 'editor');

        await follow(page, 'Cluster');
        await panel(page, 'Ring').waitFor();
        await page.reload();
        await follow(page, 'Definitions');
        await page.getByRole('link', { name: 'orders draft' }).click();
        assert.equal(await text.inputValue(), edited);

        const dialog = page.getByRole('dialog');
        await press(page, 'Review and apply…');
        await shows(dialog.locator('del'), /quantity \* price(?! \* 2)/);
        await shows(dialog.locator('ins'), 'quantity * price * 2');
        await screenshot(page, 'review');
        await page.keyboard.press('Escape');
        assert.deepEqual(await entry('orders'), first);

        const order = async (user) => {
          await trio.call('pipeline.put', {
            pipeline: 'orders',
            records: [{ data: `buyer,sku,quantity,price,phone\n${user},tea,3,4,555\n` }],
          });
          return (await trio.call('profile.events', { user })).events[0].attrs;
        };
        const original = await order('before');
        await press(page, 'Review and apply…');
        await press(dialog, 'Apply');
        await shows(panel(page, 'Definition'), 'Applied as revision');
        // The same hash shows that the hidden key kept its value.
        assert.deepEqual(await order('applied'), { ...original, amount: 24 });
        await shows(panel(page, 'History'), /current .* by operator .* from the cluster file/);

        await press(page, `Roll back to revision ${first.revision}`);
        await shows(dialog.locator('del'), 'quantity * price * 2');
        await press(dialog, 'Roll back');
        await shows(panel(page, 'Definition'), 'Rolled back');
        assert.equal(await text.inputValue(), first.text);
        assert.deepEqual(await order('restored'), original);
        await numbers(panel(page, 'History').getByRole('listitem'), 3);
        await panel(page, 'History').getByRole('button', { name: 'Changes' }).first().click();
        await shows(panel(page, 'History').locator('del'), 'quantity * price * 2');
        await screenshot(page, 'history');
      },
      { failures: /status of 400/ },
    ));

  it('adds a feature, keeps a draft through a change by someone else, removes it and brings it back', () =>
    visit('#definitions', async (page) => {
      const confirm = async (opener, verb, outcome) => {
        await press(page, opener);
        await press(page.getByRole('dialog'), verb);
        await shows(panel(page, 'Definition'), outcome);
      };
      await page.getByLabel('Kind of definition').selectOption('features');
      await page.getByLabel('Name of a new definition').fill('best_stars');
      await press(page, 'New');
      const text = box(page, 'Definition');
      await text.fill('fn: max\nof: stars\n');
      await press(page, 'Preview');
      await shows(panel(page, 'Features'), 'best_stars 3');
      await confirm('Review and apply…', 'Apply', 'Applied');
      assert.equal((await trio.call('profile.get', { user: 'u1' })).features.best_stars, 5);

      const mine = 'fn: min\nof: stars\n';
      await text.fill(mine);
      await trio.call('definition.put', { ...(await entry('best_stars')), text: 'fn: avg\nof: stars\n' });
      await shows(panel(page, 'Definition'), 'changed after your draft began', /\+ .*fn: avg/);
      assert.equal(await text.inputValue(), mine);
      assert.ok(await page.getByRole('button', { name: 'Review and apply…' }).isDisabled());
      await screenshot(page, 'conflict');
      await press(page, 'Go on with my draft');
      await confirm('Review and apply…', 'Apply', 'Applied');
      const { revision } = await entry('best_stars');

      await confirm('Remove…', 'Remove', 'Removed');
      assert.equal(await entry('best_stars'), undefined);
      await page.getByRole('link', { name: 'best_stars removed' }).waitFor();
      await confirm(`Roll back to revision ${revision}`, 'Roll back', 'Rolled back');
      assert.equal((await trio.call('profile.get', { user: 'u1' })).features.best_stars, 1);
    }));

  it('previews what a rule would pay, through a pipeline', () =>
    visit('#definitions/rules/good_customer', async (page) => {
      await page.getByLabel('Pipeline for the sample').selectOption('orders');
      await box(page, 'Sample').fill('buyer,sku,quantity,price\nthrifty,tea,1,4\nlavish,tea,30,4\n');
      await press(page, 'Preview');
      await shows(panel(page, 'Rewards'), 'earns no reward');
      await box(page, 'Definition').fill((await entry('good_customer')).text.replace('100000', '100'));
      await shows(panel(page, 'Preview'), 'has changed since this preview');
      await press(page, 'Preview');
      await shows(row(panel(page, 'Rewards'), 'good_customer'), 'lavish');
      await screenshot(page, 'rule');
      await press(page, 'Discard draft');
      assert.match(await box(page, 'Definition').inputValue(), /100000/);
    }));

  it('follows the ring through the death of a node, and lists the alert', () =>
    visit(
      '',
      async (page) => {
        const ringIs = (text) => page.getByRole('img', { name: `The ring. ${text}`, exact: true }).waitFor();
        const sharesOf = ({ nodes }) =>
          nodes
            .filter(({ shards }) => shards > 0)
            .map(({ name, shards }) => `${name}: ${shards} shards`)
            .join(', ');
        const node = (name) => panel(page, 'Nodes').getByRole('row', { name: new RegExp(`^${name} `) });
        await trio.ready();
        const whole = sharesOf(await trio.call('cluster.status'));
        await ringIs(whole);
        await shows(node('c'), ' up ');
        const { shard, owner } = await trio.call('cluster.locate', { terminal_no: 'T01' });
        await page.getByLabel('Kind of key').selectOption('terminal_no');
        await page.getByLabel('Key to locate').fill('T01');
        await press(page, 'Locate');
        await shows(panel(page, 'Ring'), `Shard ${shard}, on node ${owner}`);
        await screenshot(page, 'cluster');

        await trio.killNode('c');
        await shows(node('c'), ' down 0 ');
        await ringIs(sharesOf(await trio.call('cluster.status')));
        await shows(panel(page, 'Ring'), 'shards on 2 nodes', /on node [ab], copied to [ab]$/);
        await shows(
          panel(page, 'Changes'),
          'Node c is down',
          /\d+ shards moved from c to a/,
          /\d+ shards moved from c to b/,
        );
        await shows(page.getByRole('banner'), '1 down');
        await shows(panel(page, 'Firing alerts'), 'node lost c');
        await screenshot(page, 'failover');

        await follow(page, 'Alerts');
        await shows(panel(page, 'Firing'), 'node lost c');
        trio.startNode('c');
        await shows(panel(page, 'Recent'), 'resolved node lost c', 'firing node lost c');
        await screenshot(page, 'alerts');
        await row(panel(page, 'Firing'), /^login/)
          .getByRole('link', { name: 'PEK001' })
          .click();
        await shows(row(page, 'T03'), 'login failed');
        await follow(page, 'Cluster');
        await ringIs(whole);
        await trio.ready();
      },
      { failures: /status of 503/ },
    ));

  it('has no script that hands text to the HTML parser', () => {
    const folder = new URL('../../runtime/observe/console/', import.meta.url);
    const scripts = readdirSync(folder).filter((name) => name.endsWith('.js'));
    assert.ok(scripts.includes('dom.js'));
    const sinks = /(inner|outer|Adjacent|set)HTML|DOMParser|document\.write|ContextualFragment|srcdoc/;
    for (const name of scripts) assert.doesNotMatch(readFileSync(new URL(name, folder), 'utf8'), sinks, name);
  });

  it('shows hostile text as text', async () => {
    const event = { user: hostile, action: hostile, target: hostile, attrs: { [hostile]: [hostile] } };
    await trio.call('event.put', { events: [event] });
    await trio.call('terminal.add', {
      terminal_no: 'T05',
      agent_id: hostile,
      host: 'gds',
      password: 'sesame',
      tags: [hostile],
    });
    await visit(`#users/${encodeURIComponent(hostile)}`, async (page) => {
      const isText = async (locator, ...wanted) => {
        await shows(locator, ...wanted);
        assert.equal(await page.locator('main img, [onerror]').count(), 0);
      };
      await isText(page.getByRole('heading', { level: 1 }), hostile);
      await isText(panel(page, 'Timeline'), `${hostile} ${hostile} ${hostile} ["${hostile}"]`);
      await isText(panel(page, 'Profile'), `favourites ["${hostile}"]`);
      await follow(page, 'Terminals');
      await isText(row(page, 'T05'), hostile);
      await follow(page, 'Volume');
      await page.getByRole('link', { name: hostile }).click();
      await isText(page.getByRole('heading', { level: 1 }), hostile);
      await isText(panel(page, hostile), '1 event');

      await page.goto(`${trio.origin}/#definitions/features/favourites`);
      await box(page, 'Definition').fill(`fn: last\nof: target\naction: "${hostile}"\n`);
      await box(page, 'Sample').fill(JSON.stringify(event));
      await press(page, 'Preview');
      await isText(panel(page, 'Preview'), `favourites "${hostile}"`, `user "${hostile}"`);
      await press(page, 'Review and apply…');
      await shows(page.getByRole('dialog'), hostile);
      assert.equal(await page.locator('dialog img').count(), 0);
    });
  });

  it('compares texts line by line', () =>
    withConsole(browser, lone, { hash: '#streams' }, async (page) => {
      const compare = (before, after) =>
        page.evaluate(
          async (texts) => {
            const { compareLines } = await import('/console/diff.js');
            return compareLines(...texts)
              .map(({ mark, text }) => mark + text)
              .join();
          },
          [before, after],
        );
      assert.equal(await compare('a\nb\nc\nd\ne\n', 'a\nx\nc\ne\nf'), ' a,-b,+x, c,-d, e,+f');
      assert.equal(await compare('a\na\n', 'a\n'), ' a,-a');
      assert.equal(await compare('', 'a\n'), '+a');
      assert.equal(await compare('a\n\nb\n', ''), '-a,-,-b');
    }));

  it('marks its data stale while its own node is away, and recovers by itself', async () => {
    await lone.call('event.put', { events: [{ user: 'u1', action: 'view' }] });
    await withConsole(browser, lone, { hash: '#users/u1', failures: /net::ERR_|status of 503/ }, async (page) => {
      await shows(panel(page, 'Profile'), 'seen 1');
      await lone.killNode('a');
      await shows(page.getByRole('alert'), 'has not answered since');
      await shows(panel(page, 'Profile'), /Stale since .* seen 1/);
      await screenshot(page, 'unreachable');

      lone.startNode('a');
      await lone.ready();
      await lone.call('event.put', { events: [{ user: 'u1', action: 'view' }] });
      await shows(panel(page, 'Profile'), 'seen 2');
      await numbers(page.locator('.stale, .banners .notice'), 0);
    });
  });

  it('says when the cluster is paused', async () => {
    const json = { ...(await trio.call('cluster.status')), paused: true };
    const prepare = (page) => page.route('**/api/cluster.status', (route) => route.fulfill({ json }));
    await visit('#streams', (page) => shows(page.getByRole('alert'), 'paused after a restore', 'cluster.resume'), {
      prepare,
    });
  });

  it('cannot be driven or framed by a page of another origin, though the node needs no token', async (test) => {
    const site = createServer((_, response) =>
      response.setHeader('Content-Type', 'text/html').end('<title>elsewhere</title>'),
    );
    await once(site.listen(0, '127.0.0.1'), 'listening');
    const context = await browser.newContext();
    test.after(() => context.close().then(() => site.close()));
    const page = await context.newPage();
    const user = 'forged';
    const event = { user, action: 'view', target: '=' };
    const batch = JSON.stringify({ events: [event] });
    const posts = [
      [`${lone.origin}/api/event.put`, batch],
      [`${lone.origin}/events`, JSON.stringify(event)],
    ];
    const send = ([url, body, options]) =>
      fetch(url, { method: 'POST', body, ...options }).then(
        (response) => response.status,
        () => 'blocked',
      );
    const asJson = { headers: { 'Content-Type': 'application/json' } };

    // One is another site, and the other differs from the node only in its port.
    for (const host of ['localhost', '127.0.0.1']) {
      for (const [url, body] of posts) {
        await page.goto(`http://${host}:${site.address().port}/`);
        assert.equal(await page.evaluate(send, [url, body, asJson]), 'blocked');
        assert.ok([0, 'blocked'].includes(await page.evaluate(send, [url, body, { ...asJson, mode: 'no-cors' }])));

        // A plain-text form sends NAME=VALUE, which here is the same JSON.
        const answer = page.waitForResponse((response) => response.request().isNavigationRequest());
        await page.evaluate(
          ([action, [name, value]]) => {
            const form = Object.assign(document.createElement('form'), {
              action,
              method: 'POST',
              enctype: 'text/plain',
            });
            form.append(Object.assign(document.createElement('input'), { name, value }));
            document.body.appendChild(form).submit();
          },
          [url, body.split('=')],
        );
        assert.equal((await answer).status(), 403);
        await page.waitForURL((now) => now.port !== String(site.address().port));
      }

      await page.goto(`http://${host}:${site.address().port}/`);
      const refusal = page.waitForEvent('requestfailed', (failed) => failed.isNavigationRequest());
      await page.evaluate(
        (src) => document.body.append(Object.assign(document.createElement('iframe'), { src })),
        lone.origin,
      );
      assert.equal((await refusal).failure().errorText, 'net::ERR_BLOCKED_BY_RESPONSE');
    }

    // What a page sends once its site's name has been pointed at loopback.
    const name = `elsewhere.test:${new URL(lone.origin).port}`;
    const headers = { ...asJson.headers, Host: name, Origin: `http://${name}` };
    const [rebound] = await once(request(posts[0][0], { method: 'POST', headers }).end(batch), 'response');
    assert.equal(rebound.resume().statusCode, 403);

    assert.equal((await lone.call('profile.get', { user })).known, false);

    // The same request works from the node's own page, so it was the origin that stopped the others.
    await page.goto(lone.origin);
    assert.equal(await page.evaluate(send, [...posts[0], asJson]), 200);
    assert.equal((await lone.call('profile.get', { user })).known, true);
  });
});
