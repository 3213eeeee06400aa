// Real nodes and a simulated host on loopback, each a process of the binary that TROUPE_BINARY names.

import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

export const patienceMs = 20_000;

const scratch = mkdtempSync(join(tmpdir(), 'troupe-console-'));
const running = new Set();

process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));

/** Runs `check` until it stops throwing, and gives what it then returns. */
export async function eventually(check) {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await pause(25);
    }
  }
}

const taken = new Set();

/** Below the range that Linux gives to outgoing connections, so that a port stays free while its node is down. */
async function freeAddress() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    if (taken.has(port)) continue;
    taken.add(port);
    const probe = createServer().listen(port, '127.0.0.1');
    try {
      await once(probe, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(probe.close(), 'close');
    return `127.0.0.1:${port}`;
  }
}

function run(...args) {
  if (!process.env.TROUPE_BINARY) throw new Error('set TROUPE_BINARY to the path of troupe');
  const child = spawn(resolve(process.env.TROUPE_BINARY), args, { stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (text) => (log = (log + text).slice(-4000)));
  child.on('close', () => child.killed || console.error(`troupe ${args.join(' ')} ended by itself:\n${log}`));
  child.on('exit', () => running.delete(child));
  running.add(child);
  return child;
}

async function kill(child) {
  if (!running.has(child)) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}

export const killAll = () => Promise.all([...running].map(kill));

/** Gives its address. */
export async function startHost() {
  const address = await freeAddress();
  run('host', '--listen', address);
  return address;
}

export class Cluster {
  #file = join(mkdtempSync(join(scratch, 'cluster-')), 'cluster.yaml');
  #origins = new Map();
  #processes = new Map();

  /** `definitions` is the cluster file but for its nodes. `token` is what `call` and pages use. */
  static async start(names, definitions, token) {
    const cluster = new Cluster();
    cluster.token = token;
    let text = `${definitions}\nnodes:\n`;
    for (const name of names) {
      const [client, peer, http] = await Promise.all([freeAddress(), freeAddress(), freeAddress()]);
      cluster.#origins.set(name, `http://${http}`);
      text += `  - {name: ${name}, client: "${client}", peer: "${peer}", http: "${http}", data: ${name}}\n`;
    }
    writeFileSync(cluster.#file, text);
    for (const name of names) cluster.startNode(name);
    await cluster.ready();
    return cluster;
  }

  /** That of the first node. */
  get origin() {
    return [...this.#origins.values()][0];
  }

  startNode(name) {
    this.#processes.set(name, run('node', '--config', this.#file, '--name', name));
  }

  killNode(name) {
    return kill(this.#processes.get(name));
  }

  ready() {
    return eventually(async () => {
      const status = await this.call('cluster.status');
      if (!status.ready || status.nodes.some(({ state }) => state !== 'up'))
        throw new Error(`not ready: ${JSON.stringify(status)}`);
    });
  }

  /** `fields` may be JSON text, for integers that a double cannot hold. */
  async call(method, fields = {}) {
    const headers = {
      'Content-Type': 'application/json',
      ...(this.token && { Authorization: `Bearer ${this.token}` }),
    };
    // A connection for each call, since the node may close an idle one just as it is used again.
    const options = { method: 'POST', headers, agent: false, signal: AbortSignal.timeout(patienceMs) };
    const body = typeof fields === 'string' ? fields : JSON.stringify(fields);
    const [response] = await once(request(`${this.origin}/api/${method}`, options).end(body), 'response');
    const result = await json(response);
    if (response.statusCode !== 200 || result?.rejected?.length)
      throw new Error(`${method}: ${response.statusCode} ${JSON.stringify(result)}`);
    return result;
  }
}
