import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startMock } from 'rookery/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate } from '../support/fleet.js';
import { runNode, tempFolder } from '../support/process.js';
import { startInTerminal } from '../support/terminal.js';

const HOST = 'test/real/tui-host.js';
const READY = '^C quit';
const ASKING = 'Allow this call?';
/** Longer than a prompt ignores keys for. */
const SETTLE_MS = 600;

async function openMock(script?) {
  const mock = await startMock({ script });
  onTestFinished(() => mock.close());
  return mock;
}

async function open(script?, { setup, options, ...size }: Record<string, unknown> = {}) {
  const mock = await openMock(script);
  const terminal = startInTerminal([HOST, JSON.stringify({ baseUrl: mock.baseUrl, setup, options })], size);
  await terminal.shows(' support');
  return { mock, terminal };
}

const call = (name, input) => ({ toolCalls: [{ name, input }] });
const callThenEcho = (name, input) => (request) =>
  request.toolResults.length > 0 ? `The tool said: ${JSON.stringify(request.toolResults)}` : call(name, input);

async function choose(terminal, label) {
  await sleep(SETTLE_MS);
  for (const next of ['Approve', 'Deny', 'Always']) {
    terminal.press('Tab');
    await terminal.shows(`[${next}]`);
    if (next === label) break;
  }
  terminal.press('Enter');
}

async function expectRestored(terminal, status) {
  const screen = await terminal.shows(`status ${status}, modes restored`);
  expect(screen).toMatch(/^before\n/);
  expect(terminal.state('#{alternate_on} #{cursor_flag} #{wrap_flag}')).toBe('0 1 1');
  await vi.waitFor(() => expect(terminal.output()).toContain('\x1b[?2004l'));
  return screen;
}

describe('chat', () => {
  test('shows a call, its result and the reply as they come, and Esc cancels', async () => {
    const { terminal, mock } = await open([
      call('lookup', { text: 'shipped' }),
      { reasoning: 'It left on Monday.', text: 'Your order is', fault: 'stall' },
      'Hello again.',
    ]);
    terminal.say('Where is my order?');
    const screen = await terminal.shows('● Your order is');
    expect(screen).toContain(
      '› Where is my order?\n\n▸ lookup {"text":"shipped"}\n  └ shipped\n\n∴ It left on Monday.',
    );
    expect(screen).toContain('Working');

    terminal.press('Escape');
    await terminal.shows('! Cancelled.');
    await vi.waitFor(() => expect(mock.requests[1].aborted).toBe(true));
    terminal.say('Hello');
    await terminal.shows(/● Hello again\..*tokens in/s);
    expect(JSON.stringify(mock.requests[2].body.messages)).toContain('Where is my order?');
  });

  test('a message sent during a turn steers it', async () => {
    const held = gate();
    const { terminal, mock } = await open(({ lastUserText }) => held.passed.then(() => `Got ${lastUserText}`));
    terminal.say('one');
    await mock.waitForRequests(1);
    terminal.say('two');
    await terminal.shows('› two\n\n');
    held.open();
    await terminal.shows('● Got two');
  });

  test('a retry takes back what was said, and an error leaves the chat usable', async () => {
    const { terminal } = await open([
      { text: 'A false start', fault: 'reset', chunkDelayMs: 20 },
      'The real answer.',
      { status: 401, body: { error: { message: 'Bad key' } } },
      'Fine now.',
    ]);
    terminal.say('one');
    const screen = await terminal.shows('● The real answer.');
    expect(screen).toContain('! Trying again');
    expect(screen).not.toContain('false start');
    terminal.say('two');
    await terminal.shows(/✗ PROVIDER_ERROR.*Bad\s+key/s);
    terminal.press('C-p', 'Enter');
    await terminal.shows('› two\n\n● Fine now.');
  });

  test('a paste is one message, sent only by Enter, with its tabs and lines', async () => {
    const { terminal, mock } = await open(['Got it.']);
    const long = Array.from({ length: 5000 }, (_, index) => `row\t${index} $& 日本`).join('\n');
    terminal.paste('a\tb\nc\n');
    terminal.type('😀é');
    terminal.press('M-Enter');
    terminal.paste(long);
    await terminal.shows('5000 lines');
    expect(mock.requests).toEqual([]);
    terminal.press('Enter');
    await terminal.shows('● Got it.');
    expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual([`a\tb\nc\n😀é\n${long}`]);
  });

  test('no text from a model, tool, error, session id, paste or log reaches the terminal as an escape', async () => {
    const evil = '\x1b]0;owned\x07\x1b[31;45m\x9b2J\u202e';
    const { terminal } = await open(
      [
        { reasoning: evil, text: ['\x1b', ']0;owned\x07'], toolCalls: [{ name: 'lookup', input: { text: evil } }] },
        { toolCalls: [{ name: evil, arguments: evil }] },
        call('refund', { [evil]: evil }),
        { status: 401, body: { error: { message: evil } } },
      ],
      {
        options: { session: 'id\u202e' },
        setup: `runtime.events.on('turn-ended', () => console.error(${JSON.stringify(`logged ${evil}`)}))`,
        height: 50,
      },
    );
    terminal.paste(evil);
    terminal.type('\u202e');
    await terminal.shows('owned');
    terminal.press('Enter');
    await terminal.shows(ASKING);
    await choose(terminal, 'Deny');
    const screen = await terminal.shows('PROVIDER_ERROR');
    expect(screen).toContain('● \\u001b]0;owned\\u0007');
    expect(screen).not.toContain('logged');
    terminal.press('C-s');
    await terminal.shows('› id\\u202e');
    terminal.press('C-f');
    await terminal.shows(/failed .* id\\u202e/);
    terminal.press('C-f', 'C-c');
    expect(await expectRestored(terminal, 0)).toContain('logged');
    for (const part of ['\x1b]', '\x07', '\x1b[31;45m', '\x9b', '\u202e']) {
      expect(terminal.output()).not.toContain(part);
    }
  });

  test('wide and combining characters survive every size of terminal', async () => {
    const text = `${'日本語のテキスト'.repeat(6)}${'e\u0301'.repeat(40)}🎉`;
    const { terminal } = await open([text]);
    terminal.say('hi');
    const reply = (screen) => /● (.*🎉)/s.exec(screen)[1].replace(/\s/g, '');
    expect(reply(await terminal.shows('🎉'))).toBe(text);
    terminal.resize(10, 4);
    await terminal.shows('Too small');
    terminal.resize(25, 24);
    expect(reply(await terminal.shows(/🎉.*\n─{25}\n/s))).toBe(text);
    terminal.resize(24, 8);
    await terminal.shows(/^(.*\n){3}.*🎉\n\n.*\n›\n.*quit.*\n$/);
  });

  test('only the end of a long session is read, until Home asks for the rest', async () => {
    const { terminal } = await open([{ text: 'Thinking', fault: 'stall' }], {
      setup: `await agent.sessions.append('long', Array.from({ length: 1500 }, (_, n) => ({ role: 'user', content: 'note ' + n })))`,
      options: { session: 'long' },
    });
    terminal.say('go');
    await terminal.shows('● Thinking');
    terminal.press('Home');
    await terminal.shows(/Home loads any earlier.*\n\n› note 500\n/);
    terminal.press('Escape');
    expect(await terminal.shows('› note 0\n')).not.toContain('Home loads');
  });

  test('a long transcript scrolls, and a huge result is folded until asked for', async () => {
    const { terminal } = await open([call('lookup', { text: 'a line\n', times: 250_000 }), 'All read.'], {
      setup: `await agent.sessions.append('long', Array.from({ length: 20000 }, (_, n) => ({ role: 'user', content: 'note ' + n })))`,
      options: { session: 'long' },
    });
    await terminal.shows('note 19999');
    terminal.press('PageUp');
    expect(await terminal.shows('more below')).toMatch(/note 19984.*note 19991/s);
    terminal.press('Home');
    await terminal.shows('› note 0\n');
    terminal.press('End');
    await terminal.shows('note 19999');

    terminal.press('C-n');
    terminal.say('read');
    expect(await terminal.shows('● All read.')).toContain('^O shows all 1,750,000 characters');
    terminal.press('C-o');
    await terminal.shows(/( {4}a line\n){14}\n● All read/);
  });
});

describe('approvals', () => {
  test('a call can be denied, approved once, or approved always', async () => {
    const { terminal } = await open(callThenEcho('refund', { order: 'A1', cents: 500 }), { height: 50 });
    terminal.say('one');
    expect(await terminal.shows(ASKING)).toContain('│ refund\n│ "order": "A1"\n│ "cents": 500\n');
    await choose(terminal, 'Deny');
    await terminal.shows(/said:.*denied.*tokens in/s);
    for (const label of ['Approve', 'Always']) {
      terminal.say(label);
      await terminal.shows(ASKING);
      await choose(terminal, label);
      await terminal.shows(new RegExp(`› ${label}.*said:.*Refunded.*tokens in`, 's'));
    }
    terminal.say('unasked');
    await terminal.shows(/› unasked.*said:.*Refunded/s);
  });

  test('keys that were not meant for the prompt do not answer it', async () => {
    const toolCalls = [1, 2].map((order) => ({ name: 'refund', input: { order } }));
    const { terminal } = await open([{ toolCalls }]);
    terminal.press('g', 'o', 'Enter', 'Tab', 'Enter');
    await terminal.shows('│ "order": 1');
    await sleep(SETTLE_MS);
    terminal.say('y');
    terminal.paste('\t\n');
    terminal.press('Enter', 'Tab', 'Enter');
    await terminal.shows('[Approve]');
    terminal.type('always');
    expect(await terminal.shows('› always')).toMatch(/│ "order": 1\n└ Approve /);

    terminal.press('C-c', 'Tab');
    await terminal.shows('[Approve]');
    terminal.press('Enter', 'Enter', 'Tab', 'Enter');
    await terminal.shows('└ Refunded.');
    expect(await terminal.shows('│ "order": 2')).toContain('└ Approve ');
    terminal.press('Escape');
    const screen = await terminal.shows('! Cancelled.');
    expect(screen).not.toContain(ASKING);
    expect(screen.match(/Refunded/g)).toHaveLength(1);
  });

  test('a long call cannot be approved until its end has been shown, and hides no character', async () => {
    const script = `echo safe${'\n'.repeat(200)}rm\u200b -rf\u00a0${'界'.repeat(30)}\u{e0041}\ue000`;
    const { terminal } = await open(callThenEcho('refund', { script }), { width: 31, height: 12 });
    terminal.say('go');
    expect(await terminal.shows('↓ more')).not.toContain('Approve');
    await sleep(SETTLE_MS);
    terminal.press('Tab', 'Tab', 'Tab');
    await terminal.shows('[Deny]');
    terminal.press('End');
    const screen = await terminal.shows('Approve');
    expect(screen.replaceAll('\n│ ', '')).toContain(`rm\\u200b -rf\\u00a0${'界'.repeat(30)}\\udb40\\udc41\\ue000"`);
    await choose(terminal, 'Approve');
    await terminal.shows('Refunded');
  });
});

describe('the fleet', () => {
  test('one of 100,000 agents is found, and its stored session goes on', async () => {
    const { terminal, mock } = await open(({ lastUserText }) => `Heard ${lastUserText}`, {
      setup: `for (let n = 1; n < 100000; n++) runtime.agent({ id: 'customer-' + n });
        await runtime.getAgent('customer-9999').run('earlier', { session: 'billing' });`,
    });
    terminal.press('C-g');
    await terminal.shows('Agents · 100,000');
    terminal.press('End');
    await terminal.shows('› customer-99999');
    terminal.type('r-9999');
    await terminal.shows('11 of 100,000');
    terminal.press('Enter', 'C-s');
    await terminal.shows(/Sessions of customer-9999 .*› billing +\d+s ago/s);
    terminal.press('Enter');
    terminal.say('later');
    await terminal.shows('› earlier\n\n● Heard earlier\n\n› later\n\n● Heard later');
    expect(mock.requests[1].body.messages).toHaveLength(3);

    terminal.press('C-g');
    terminal.say('nobody');
    await terminal.shows('✗ AGENT_NOT_FOUND');
  });

  test('a turn goes on, and a draft is kept, while another session is shown', async () => {
    const { terminal } = await open([{ text: 'Still going', fault: 'stall' }], { options: { session: 'first' } });
    terminal.say('start');
    terminal.type('half a thought');
    await terminal.shows('Still going');
    terminal.press('C-n');
    expect(await terminal.hides('Still going')).toContain('1 running');
    terminal.press('C-s');
    await terminal.shows(/› first +in use/);
    terminal.press('Enter');
    await terminal.shows(/Still going.*Working.*› half a thought/s);
  });

  test(`the live view shows the host's turns, and leads to the call that waits`, async () => {
    const { terminal } = await open(
      (request) => (request.lastUserText === 'pay' ? callThenEcho('refund', { order: 7 })(request) : 'Done.'),
      {
        setup: `process.on('SIGUSR2', () => {
          for (let n = 0; n < 300; n++) agent.tell('work');
          agent.tell('pay', { session: 'night-job' });
        })`,
      },
    );
    terminal.press('C-f');
    await terminal.shows('No turns yet.');
    process.kill(terminal.pid(), 'SIGUSR2');
    await terminal.shows(/1 to approve.*300 ok.*█.*› waiting .* support +night-job +refund/s);
    terminal.press('Down');
    await terminal.shows(/list held.*› ok/s);
    terminal.press('Home', 'Enter');
    await terminal.shows('│ "order": 7');
    await choose(terminal, 'Approve');
    await terminal.shows(/● The tool said:.*Refunded/s);
  });
});

describe('leaving', () => {
  test('Ctrl-C clears a draft, then quits and cancels the running turn', async () => {
    const { terminal } = await open([{ text: 'Thinking', fault: 'stall' }]);
    terminal.say('go');
    terminal.type('draft');
    await terminal.shows(/Thinking.*draft/s);
    terminal.press('C-c');
    expect(await terminal.hides('draft')).toContain(READY);
    terminal.press('C-c');
    expect(await expectRestored(terminal, 0)).toContain('Closed with 0 turns left.');
  });

  test.each([
    ['a signal that nothing handles', 'SIGTERM', '', 143, ''],
    ['a signal that the host handles', 'SIGTERM', `process.once('SIGTERM', () => {})`, 0, 'Closed with'],
    ['process.exit', 'SIGUSR2', `process.on('SIGUSR2', () => process.exit(7))`, 7, ''],
    ['an uncaught error', 'SIGUSR2', `process.on('SIGUSR2', () => { throw new Error('Boom') })`, 1, 'Error: Boom'],
  ])('the terminal is restored after %s', async (_, signal, setup, status, said) => {
    const { terminal } = await open(undefined, { setup, height: 50 });
    process.kill(terminal.pid(), signal);
    expect(await expectRestored(terminal, status)).toContain(said);
  });

  test('the process ends when its terminal goes away', async () => {
    const { terminal } = await open(undefined, { setup: `process.on('SIGHUP', () => {})` });
    const pid = terminal.pid();
    terminal.hangUp();
    const state = () => execFileSync('sh', ['-c', `ps -o stat= -p ${pid} || true`], { encoding: 'utf8' });
    await vi.waitFor(() => expect(state()).toMatch(/^(Z|$)/), { timeout: 20_000 });
  });
});

describe('rookery tui', () => {
  const tui = (...flags) => ['dist/cli.js', 'tui', ...flags];

  test('writes a file once that is approved, and finds the session again in a later run', async () => {
    const mock = await openMock(callThenEcho('write_file', { path: 'note.txt', content: 'Hello' }));
    const [dir, workspace] = [tempFolder(), tempFolder()];
    const flags = ['--base-url', mock.baseUrl, '--model', 'small', '--workspace', workspace];
    const first = startInTerminal(tui(...flags, '--dir', dir, '--access', 'supervised', '--session', 'notes'));
    await first.shows('default · notes · small · supervised');
    first.say('Take a note');
    await first.shows(ASKING);
    expect(readdirSync(dir)).toEqual([]);
    await choose(first, 'Approve');
    await first.shows('tokens in');
    expect(readFileSync(join(dir, 'note.txt'), 'utf8')).toBe('Hello');
    process.kill(first.pid(), 'SIGTERM');
    await expectRestored(first, 0);

    const second = startInTerminal(tui(...flags));
    await second.shows(READY);
    second.press('C-s');
    await second.shows('› notes');
    second.press('Enter');
    await second.shows(/› Take a note.*▸ write_file.*● The tool said/s);
    second.press('C-c');
    await expectRestored(second, 0);
  });

  test('opens with the named agent of a configuration, and refuses one that is not there', async () => {
    const config = join(tempFolder(), 'rookery.yaml');
    writeFileSync(config, 'agents: { billing: {}, sales: {} }');
    const wrong = startInTerminal(tui('--mock', '--config', config, '--agent', 'nobody'));
    expect(await wrong.shows('status 1, modes restored')).toContain('AGENT_NOT_FOUND');
    const terminal = startInTerminal(tui('--mock', '--config', config, '--agent', 'sales'));
    await terminal.shows(' sales · ');
    terminal.press('C-g');
    await terminal.shows(/Agents · 2.*billing.*sales/s);
  });

  test('with no terminal, it says so and opens no workspace', async () => {
    const workspace = tempFolder();
    const { status, stderr } = await runNode(tui('--mock', '--workspace', workspace));
    expect(stderr).toMatch(/^rookery: NO_TERMINAL: .*rookery run/);
    expect(status).toBe(1);
    expect(readdirSync(workspace)).toEqual([]);
  });
});
