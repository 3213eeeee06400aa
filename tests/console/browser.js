// Chromium, and tabs that fail their test on an error or a request to another origin.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

import { eventually, patienceMs } from './cluster.js';

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('chromium is not on PATH');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--disable-sync'] });
}

/**
 * Opens the console at `hash`, gives the page to `use`, and then checks that it behaved.
 * Chromium logs each call that fails, so `failures` matches those that the test brings about.
 */
export async function withConsole(browser, cluster, { hash, token = cluster.token, failures, prepare }, use) {
  // The browser's zone is not the cluster's, so that a time shown in the wrong one is noticed.
  const context = await browser.newContext({ viewport: { width: 1360, height: 820 }, timezoneId: 'America/Denver' });
  context.setDefaultTimeout(patienceMs);
  const faults = [];
  context.on(
    'request',
    (request) => new URL(request.url()).origin === cluster.origin || faults.push(`asked ${request.url()}`),
  );
  const page = await context.newPage();
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => {
    const isExpected = message.text().startsWith('Failed to load resource') && failures?.test(message.text());
    if (message.type() === 'error' && !isExpected) faults.push(`${message.text()} at ${message.location().url}`);
  });
  page.on('dialog', (dialog) => {
    if (dialog.type() === 'alert') faults.push(`a script said ${dialog.message()}`);
    return dialog.accept();
  });
  try {
    if (token) await page.addInitScript((given) => sessionStorage.setItem('troupe.token', given), token);
    await prepare?.(page);
    await page.goto(`${cluster.origin}/${hash}`);
    await use(page);
  } catch (error) {
    await screenshot(page, `failed-${Date.now()}`);
    console.error(faults, await page.locator('body').innerText());
    throw error;
  } finally {
    await context.close();
  }
  assert.deepEqual(faults, []);
}

export const panel = (page, name) => page.getByRole('region', { name, exact: true });

export const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();

export const row = (scope, text) => scope.locator('tbody tr', { hasText: text });

/** Waits until the element's text, with its white space made single, has or matches each of `wanted`. */
export function shows(locator, ...wanted) {
  return eventually(async () => {
    const text = (await locator.innerText()).replace(/\s+/g, ' ');
    for (const each of wanted)
      assert.ok(each instanceof RegExp ? each.test(text) : text.includes(each), `no ${each} in: ${text}`);
  });
}

export const numbers = (locator, count) => eventually(async () => assert.equal(await locator.count(), count));

/** Saves the page light, dark and narrow, if SCREENSHOTS names a folder. */
export async function screenshot(page, name) {
  if (!process.env.SCREENSHOTS) return;
  const save = (suffix) =>
    page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}${suffix}.png`), fullPage: true });
  const size = page.viewportSize();
  await save('');
  await page.emulateMedia({ colorScheme: 'dark' });
  await save('-dark');
  await page.emulateMedia({ colorScheme: 'light' });
  await page.setViewportSize({ width: 420, height: 820 });
  await save('-narrow');
  await page.setViewportSize(size);
}
