// Draws docs/dashboard.png: 100,000 agents on the mock, under a load that rises and falls. Also times the search box.
import { setTimeout as sleep } from 'node:timers/promises';
import { Access, Runtime, tool } from 'rookery';
import { serve } from 'rookery/server';
import { startMock } from 'rookery/testing';
import { launchChromium } from './chromium.js';

const AGENTS = 100_000;
const BUSY_SECONDS = 32;
const idOf = (number) => `customer-${String(number).padStart(5, '0')}`;

const tools = [
  { name: 'find_order', effect: 'read', execute: () => ({ status: 'delivered', totalUsd: 48.5 }) },
  { name: 'refund', effect: 'write', execute: () => 'Refunded.' },
].map((each) => tool({ description: each.name, input: { type: 'object' }, ...each }));

function script({ lastUserText, toolResults }) {
  const [order] = /A-\d+/.exec(lastUserText) ?? [];
  if (!order) return { text: 'It is on its way.', latencyMs: 150 + 900 * Math.random() ** 4 };
  if (toolResults.length > 0) return `I am sorry about that. Would you like a new one, or $48.50 back?`;
  const refund = { name: 'refund', input: { order, amountUsd: 48.5, reason: 'Arrived broken' } };
  return { toolCalls: [lastUserText.includes('refund') ? refund : { name: 'find_order', input: { order } }] };
}

/** From a change of the search box to the frame after its results, by the page's clock. */
function timeSearch(page, search) {
  return page.getByRole('searchbox').evaluate(async (box, search) => {
    const panel = box.closest('section');
    const before = panel.textContent;
    const startedAt = performance.now();
    box.value = search;
    box.dispatchEvent(new Event('input'));
    do await new Promise(requestAnimationFrame);
    while (panel.textContent === before);
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - startedAt;
  }, search);
}

const mock = await startMock({ script, record: false });
const provider = mock.provider({ price: { inputPerMTok: 0.4, outputPerMTok: 1.6 } });
const runtime = await Runtime.start({ provider, maxActiveTurns: 100 });
const access = Access.supervised();
const agents = Array.from({ length: AGENTS }, (_, number) => runtime.agent({ id: idOf(number), access, tools }));
const { url, token } = await serve(runtime, { port: 0 });
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1200, height: 700 } });
  await page.goto(`${url}/#token=${token}`);
  await page.getByText(idOf(0)).waitFor();
  const times = [];
  for (let round = 1; round <= 10; round++) {
    for (const search of [`${round}7`, idOf(round * 9973), 'nobody', 'cust'])
      times.push(await timeSearch(page, search));
  }
  times.sort((a, b) => a - b);
  const [median, worst] = [times[times.length / 2], times.at(-1)].map(Math.round);
  console.log(`${times.length} searches of ${AGENTS} agents: median ${median} ms, worst ${worst} ms`);

  await page.reload();
  for (const number of [42, 7315, 88_120]) {
    const order = `A-${1000 + (number % 977)}`;
    await agents[number].run(`The teapot in order ${order} arrived broken.`, { session: 'web-chat' });
    agents[number].tell(`Please refund ${order}.`, { session: 'web-chat' });
  }
  await page
    .getByRole('region', { name: 'Approvals' })
    .getByRole('button', { name: idOf(42) })
    .click();
  for (let tenth = 0; tenth < BUSY_SECONDS * 10; tenth++) {
    for (let sent = 0; sent < 25 + 10 * Math.sin(tenth / 23); sent++) {
      const pool = Math.random() < 0.04 ? 12 : AGENTS;
      agents[Math.floor(Math.random() * pool)].tell('Where is my parcel?', { session: 'status' });
    }
    await sleep(100);
  }
  await page.screenshot({ path: 'docs/dashboard.png' });
} finally {
  await browser.close();
  await runtime.close({ drainMs: 0 });
  await mock.close();
}
