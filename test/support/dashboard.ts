import { Access } from 'rookery';
import { serve } from 'rookery/server';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../scripts/chromium.js';
import { simpleTool, startFleet } from './fleet.js';

export const TOKEN = 'a+token/of=the-tests-0123456789';

/** Gives a function that opens a tab. An uncaught error there, or a breach of the page's policy, fails the test. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  return async (address, options = {}) => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(address);
    return page;
  };
}

export async function servedFleet({ port = 0, token = TOKEN, ...options } = {}) {
  const { runtime } = await startFleet(options);
  const { url } = await serve(runtime, { port, token });
  return { runtime, url, address: `${url}/#token=${token}` };
}

/** `ask(id, input)` has a new agent call `pay`, and resolves once the call waits. `paid` has the inputs that ran. */
export async function payingFleet() {
  const fleet = await servedFleet({
    script: ({ lastUserText, toolResults }) =>
      toolResults[0] ?? { toolCalls: [{ name: 'pay', arguments: lastUserText }] },
  });
  const paid = [];
  const tools = [simpleTool('pay', (input) => paid.push(input), { effect: 'write' })];
  const ask = (id, input) =>
    new Promise((resolve) => {
      fleet.runtime.events.once('approval-requested', resolve);
      fleet.runtime.agent({ id, access: Access.supervised(), tools }).tell(JSON.stringify(input));
    });
  return { ...fleet, ask, paid };
}

export const panel = (page, name) => page.getByRole('region', { name, exact: true });
export const button = (within, name) => within.getByRole('button', { name });
export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });
