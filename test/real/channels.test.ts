import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test } from 'vitest';
import { startBotApi, TOKEN } from '../channels/bot-api.js';
import { eventually } from '../channels/support.js';
import { gate, holding } from '../support/fleet.js';
import { runNode, startNode, tempFolder } from '../support/process.js';
import { startPostgres, startRedis } from '../support/servers.js';

test('workers hand a bot on when they are stopped, killed and ended, and answer each message once', async () => {
  const slow = gate();
  const [postgres, redis, bot, mock] = await Promise.all([
    startPostgres(),
    startRedis(),
    startBotApi(),
    startMock({ script: holding(slow) }),
  ]);
  onTestFinished(() => Promise.all([postgres.stop(), redis.stop(), mock.close()]));
  const file = join(tempFolder(), 'rookery.yaml');
  const help = { agent: 'a', allow: [1], leaseMs: 2000, telegram: { token: TOKEN, apiRoot: bot.apiRoot } };
  const providers = { main: { baseUrl: mock.baseUrl, model: 'mock' } };
  writeFileSync(file, JSON.stringify({ providers, agents: { a: {} }, channels: { help } }));
  const command = ['dist/cli.js', 'worker', '--config', file, '--queue', redis.url, '--workers=1'];
  async function startWorker() {
    const worker = startNode([...command, '--store', postgres.url]);
    await eventually(() => worker.output.stderr).toContain('Taking turns');
    return worker;
  }
  const replies = [];
  async function answered(...texts) {
    replies.push(...texts.map((text) => `re: ${text}`));
    await eventually(() => bot.textsTo(1)).toEqual(replies);
  }
  expect(await runNode(command)).toMatchObject({ status: 2, stderr: expect.stringContaining('ephemeral') });

  const [first, second] = [await startWorker(), await startWorker()];
  for (const text of ['hold', 'queued']) bot.say(1, text);
  await eventually(() => [mock.requests.length, bot.unconfirmed.length]).toEqual([1, 0]);
  first.child.kill('SIGSTOP');
  slow.open();
  await answered('hold', 'queued');
  first.child.kill('SIGCONT');
  bot.say(1, 'after the pause');
  await answered('after the pause');

  // A reply that is sent and not yet recorded may come twice, so the kill waits for that.
  const pending = () =>
    runNode(['dist/cli.js', 'channel', 'list', '--json', '--config', file, '--store', postgres.url]);
  await eventually(async () => JSON.parse((await pending()).stdout).channels[0].pending).toBe(0);
  second.child.kill('SIGKILL');
  bot.say(1, 'after the kill');
  await answered('after the kill');

  await startWorker();
  first.child.kill('SIGTERM');
  expect((await first.ended).status).toBe(0);
  bot.say(1, 'after the end');
  await answered('after the end');
}, 90_000);
