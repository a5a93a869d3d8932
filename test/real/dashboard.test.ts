import { once } from 'node:events';
import { serve as listen } from '@hono/node-server';
import { Hono } from 'hono';
import { createApp } from 'rookery/server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { button, eventually, panel, payingFleet, servedFleet, TOKEN, useBrowser } from '../support/dashboard.js';
import { startFleet } from '../support/fleet.js';

const open = useBrowser();
const connection = (page) => eventually(() => page.getByLabel('Connection').textContent());
const listedIds = (page) => eventually(() => panel(page, 'Agents').locator('li b').allTextContents());

describe('the page', () => {
  test('needs no token, and may not be framed or load from elsewhere', async () => {
    const { runtime, url } = await servedFleet();
    for (const path of ['/', '/dashboard/main.js', '/dashboard/main.css', '/dashboard/icon.svg']) {
      const response = await fetch(url + path);
      expect(response.status).toBe(200);
      expect(await response.text()).not.toContain(TOKEN);
      const policy = response.headers.get('content-security-policy');
      expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
      expect(policy).not.toMatch(/unsafe|http|\*/);
    }
    const app = await createApp(runtime, { token: TOKEN });
    expect((await app.request('/', { headers: { host: 'other.example' } })).status).toBe(403);
  });

  test('takes the token out of the address, and keeps it for the tab alone', async () => {
    const { url, address } = await servedFleet();
    const page = await open(address);
    await connection(page).toBe('Live');
    expect(page.url()).toBe(`${url}/`);
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });
    await page.reload();
    await connection(page).toBe('Live');
    await button(page, 'Sign out').click();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    await page.goto(address);
    await connection(page).toBe('Live');
    expect(page.url()).toBe(`${url}/`);
  });

  test('says when the server is gone, carries on when it is back, and asks again if the token has changed', async () => {
    const first = await servedFleet();
    const port = Number(new URL(first.url).port);
    const page = await open(first.address);
    await connection(page).toBe('Live');
    await first.runtime.close();
    await connection(page).toMatch(/^Disconnected/);

    const second = await servedFleet({ port });
    second.runtime.agent({ id: 'back' });
    await listedIds(page).toEqual(['back']);
    await connection(page).toBe('Live');
    await second.runtime.close();

    await servedFleet({ port, token: `new-${TOKEN}` });
    expect(await page.getByRole('alert').textContent()).toContain('refused that token');
    await page.keyboard.type(`new-${TOKEN}\n`);
    await connection(page).toBe('Live');
  });

  test.each([
    ['/ops/fleet', '/ops/fleet'],
    ['/ops/fleet', '/ops/fleet/'],
    ['/fleet/', '/fleet/'],
    ['/:team/fleet', '/a&b/fleet'],
  ])(`works in a host's app, mounted at %s and opened at %s`, async (mount, path) => {
    const { runtime } = await startFleet();
    runtime.agent({ id: 'mounted' });
    const host = new Hono().route(mount, await createApp(runtime, { token: TOKEN }));
    host.get('/ops/fleet/own', (c) => c.text('mine'));
    const server = listen({ fetch: host.fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    await listedIds(await open(`http://127.0.0.1:${server.address().port}${path}#token=${TOKEN}`)).toEqual(['mounted']);
    expect(await (await host.request('/ops/fleet/own')).text()).toBe('mine');
  });

  test(`leaves a host's app on Hono's fastest router`, async () => {
    const { runtime } = await startFleet();
    const host = new Hono().route('/fleet', await createApp(runtime, { token: TOKEN }));
    expect((await host.request('/fleet/')).status).toBe(200);
    expect(host.router.name).toBe('SmartRouter + RegExpRouter');
  });

  test('charts what the fleet does, in the dark and on a narrow window', async () => {
    const { runtime, address } = await servedFleet({
      script: [{ text: 'Hi', usage: { inputTokens: 1e6, outputTokens: 0 } }],
      provider: { price: { inputPerMTok: 2, outputPerMTok: 0 } },
    });
    const agent = runtime.agent({ id: 'a'.repeat(64) });
    const page = await open(address, { colorScheme: 'dark', viewport: { width: 340, height: 700 } });
    await connection(page).toBe('Live');
    await eventually(async () => {
      await agent.run('x'.repeat(500), { session: 's'.repeat(500) });
      return (await page.locator('.chart').allInnerTexts()).join(' ').replace(/\s+/g, ' ');
    }).toMatch(/second [1-9][\d.]* done 0 failed Latency \d.* p99 Queue \d.* \d+ MiB resident Spend \$[1-9]/);
    await button(page, agent.id).click();
    await page.getByRole('log').getByText('Hi').first().waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(15, 18, 24)');
  });
});

test('100,000 agents are searched and paged by keyboard, a page at a time', async () => {
  const { runtime, address } = await servedFleet();
  for (let number = 100_000; number < 200_000; number++) runtime.agent({ id: `a${number}` });
  const from = (first, length) => Array.from({ length }, (_, at) => `a${first + at}`);
  const page = await open(address);
  await listedIds(page).toEqual(from(100_000, 50));
  await button(page, 'Next').press('Enter');
  await listedIds(page).toEqual(from(100_050, 50));
  await page.getByRole('searchbox').pressSequentially('A17777');
  await listedIds(page).toEqual(from(177_770, 10));
  for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
  await eventually(() => panel(page, 'Transcript').textContent()).toBe('a177771This agent has no sessions yet.');
});

describe('a transcript', () => {
  test('keeps text as text, and fetches no image', async () => {
    const { runtime, url, address } = await servedFleet();
    const markup = `<img src="${url}/a" onerror="alert(1)"><script>alert(1)</script> ![](${url}/b)`;
    const pixel = 'data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==';
    const images = [pixel, 'https://127.0.0.1/c.png'].map((url) => ({ type: 'image', url }));
    await runtime.agent({ id: 'a' }).run([{ type: 'text', text: `${markup}\u202e` }, ...images], { session: '<b>' });
    const page = await open(address);
    const asked = new Set();
    await connection(page).toBe('Live');
    page.on('request', (request) => asked.add(request.url()));
    await button(panel(page, 'Agents'), 'a').click();
    const log = page.getByRole('log');
    await eventually(() => log.locator('p').allTextContents()).toEqual([
      `${markup}⟨U+202E⟩`,
      'Image, not loaded: https://127.0.0.1/c.png',
      expect.stringContaining(`re: ${markup}`),
    ]);
    expect(await log.locator('img').getAttribute('src')).toBe(pixel);
    expect([...asked].filter((each) => !each.startsWith(`${url}/dashboard/`))).toEqual([`${url}/rpc`]);
  });

  test('that is long shows its end, follows it, and gives the rest when asked', async () => {
    const { runtime, address } = await servedFleet();
    const { sessions } = runtime.agent({ id: 'a' });
    const said = (content) => ({ role: 'user', content });
    await sessions.append(
      's',
      Array.from({ length: 5000 }, (_, at) => said(`m${at}`)),
    );
    const page = await open(address);
    await button(panel(page, 'Agents'), 'a').click();
    const log = page.getByRole('log');
    await eventually(() => log.locator('li').count()).toBe(100);
    await sessions.append('s', [said(`${'long '.repeat(20_000)}end`)]);
    await button(log, 'Show all 100,003 characters').waitFor();
    expect(await log.evaluate((it) => it.scrollHeight - it.scrollTop - it.clientHeight)).toBeLessThan(2);
    await button(log, 'Show all').click();
    expect(await log.textContent()).toContain('long end');
    await button(log, 'Show earlier messages').click();
    await eventually(() => log.locator('li p').first().textContent()).toBe('m4801');
    await sessions.append('s', [said('m4801')]);
    await eventually(() => log.locator('li p').first().textContent()).toBe('m4802');
    expect(await log.textContent()).toContain('long end');
  });

  test('opens at the session that changed last, however many there are', async () => {
    const { runtime, address } = await servedFleet();
    const agent = runtime.agent({ id: 'a' });
    const ids = Array.from({ length: 250 }, (_, at) => `s${100 + at}`);
    await Promise.all(ids.map((id) => agent.sessions.append(id, { role: 'user', content: id })));
    await agent.run('the newest', { session: 'z' });
    const page = await open(address);
    await button(panel(page, 'Agents'), 'a').click();
    await page.getByRole('log').getByText('re: the newest').waitFor();
    await button(panel(page, 'Transcript'), 'Next').click();
    await eventually(() => page.locator('option').count()).toBe(52);
  });
});

describe('an approval', () => {
  const cardOf = (page, agent) => panel(page, 'Approvals').getByRole('listitem').filter({ hasText: agent });
  const middleOf = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

  test('shows the whole call with nothing hidden, and each button does what it says', async () => {
    const { runtime, address, ask, paid } = await payingFleet();
    const note = `${'filler '.repeat(3000)}the end`;
    await ask('first', { to: '<i>a\u202eb\u200bc\u00a0d\u{e0041}e\u3164', note, many: '\u200b'.repeat(600) });
    await ask('second', { n: 2 });
    await ask('third', { n: 3 });
    const page = await open(address);
    expect(JSON.parse(await cardOf(page, 'first').locator('pre').innerText())).toEqual({
      to: '<i>a⟨U+202E⟩b⟨U+200B⟩c⟨U+00A0⟩d⟨U+E0041⟩e⟨U+3164⟩',
      note,
      many: '⟨U+200B⟩'.repeat(600),
    });
    await button(cardOf(page, 'first'), 'Deny').click();
    await button(cardOf(page, 'second'), 'Always').click();
    await button(cardOf(page, 'third'), 'Approve').press('Enter');
    await runtime.idle();
    const audits = await Promise.all(['first', 'second', 'third'].map((id) => runtime.getAgent(id).approvals.audit()));
    expect(audits.map(([{ decision }]) => decision)).toEqual(['deny', 'always', 'approve']);
    expect(paid.map(({ n }) => n).sort()).toEqual([2, 3]);
  });

  test('counts as running, and is not made huge by indenting', async () => {
    const { address, ask } = await payingFleet();
    const input = { deep: JSON.parse(`${'['.repeat(60)}${Array(10_000).fill(1)}${']'.repeat(60)}`) };
    await ask('first', input);
    const page = await open(address);
    expect(await cardOf(page, 'first').locator('pre').textContent()).toBe(JSON.stringify(input));
    await eventually(() => panel(page, 'Queue').textContent()).toContain('1 running');
  });

  test('never takes a click that was meant for another', async () => {
    const { runtime, address, ask, paid } = await payingFleet();
    const { id } = await ask('first', { n: 1 });
    await ask('second', { n: 2 });
    const page = await open(address);
    const [approveFirst, approveSecond] = ['first', 'second'].map((agent) => button(cardOf(page, agent), 'Approve'));
    await eventually(() => approveFirst.isEnabled()).toBe(true);
    const place = await approveFirst.boundingBox();
    await page.mouse.move(...middleOf(place));

    await runtime.getAgent('first').approvals.decide(id, 'deny');
    await ask('third', { n: 3 });
    await cardOf(page, 'third').waitFor();
    expect(await cardOf(page, 'first').textContent()).toContain('No longer listed');
    expect(await approveFirst.boundingBox()).toEqual(place);
    await page.mouse.click(...middleOf(place));

    // A finger gives no warning: it lands just as the next card takes the place.
    const finger = await panel(page, 'Approvals').evaluateHandle((section, [x, y]) => {
      const list = section.querySelector('ul');
      const moved = new Promise((changed) => new MutationObserver(changed).observe(list, { childList: true }));
      const tapped = moved.then(() => {
        const target = document.elementFromPoint(x, y);
        target.click();
        return target.textContent;
      });
      return { tapped };
    }, middleOf(place));
    await page.evaluate(() => document.activeElement.blur());
    await page.mouse.move(0, 0);
    expect(await finger.evaluate(({ tapped }) => tapped)).toBe('Approve');
    await eventually(() => approveSecond.isEnabled()).toBe(true);
    expect(runtime.pendingApprovals()).toHaveLength(2);

    await page.mouse.dblclick(...middleOf(place));
    await eventually(() => paid).toEqual([{ n: 2 }]);
    expect(runtime.pendingApprovals()).toMatchObject([{ agentId: 'third' }]);
  });
});
