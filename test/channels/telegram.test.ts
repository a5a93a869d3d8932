import { inspect } from 'node:util';
import { Workspace } from 'rookery';
import declared, { telegram } from 'rookery/channels';
import { MemoryStore } from 'rookery/testing';
import { expect, test } from 'vitest';
import { failure, startFleet } from '../support/fleet.js';
import { startBotApi, TOKEN, tooManyRequests } from './bot-api.js';
import { eventually, startBound, warnings } from './support.js';

async function startBot({ terms = {}, ...options } = {}) {
  const bot = await startBotApi();
  const channel = telegram({ token: TOKEN, apiRoot: `${bot.apiRoot}/` });
  return { bot, ...(await startBound(channel, { terms: { allow: [1, 2], ...terms }, ...options })) };
}

test('a long reply goes in parts, as plain text with no previews', async () => {
  const reply = `<b>*bold*</b> https://example.com/?secret ${'👩‍👩‍👧‍👦'.repeat(800)}`;
  const { bot } = await startBot({ script: [{ text: [reply] }] });
  bot.say(1, 'Go.');
  await eventually(() => bot.textsTo(1).join('')).toBe(reply);
  const plain = { chat_id: 1, text: expect.stringMatching(/👦$/u), link_preview_options: { is_disabled: true } };
  expect(bot.sent).toEqual([plain, plain, plain]);
});

test('only new messages of allowed people, in private or in allowed groups, are answered', async () => {
  const warned = warnings();
  const { bot, mock, settled, handle } = await startBot({ terms: { groups: [-10] } });
  const group = (id) => ({ chat: { id, type: 'supergroup' } });
  bot.say(3, 'stranger', { from: { id: 3, is_bot: false, first_name: '1', username: 'one' } });
  bot.say(3, 'stranger in the group', group(-10));
  bot.say(1, 'in another group', group(-20));
  bot.say(1, 'bot', { from: { id: 1, is_bot: true, first_name: 'Bot' } });
  bot.say(1, 'anonymous', { ...group(-10), sender_chat: group(-10).chat });
  bot.say(1, undefined, { ...group(-10), new_chat_members: [] });
  bot.push({ edited_message: bot.message(1, 'edited') });
  bot.push({ channel_post: bot.message(1, 'post') });
  bot.say(1, undefined, { photo: [], caption: 'What is this?' });
  bot.say(2, 'in a topic', { ...group(-10), is_topic_message: true, message_thread_id: 7 });
  await eventually(() => bot.unconfirmed).toEqual([]);
  await settled();

  expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['in a topic']);
  expect(bot.sent.toSorted((a, b) => b.chat_id - a.chat_id)).toMatchObject([
    { chat_id: 1, text: 'Sorry, I can only read text.' },
    { chat_id: -10, message_thread_id: 7, text: 're: in a topic' },
  ]);
  expect(handle.refused('main')).toMatchObject([
    { sender: '1', group: '-20' },
    { sender: '3', group: '-10' },
    { sender: '3', senderName: '@one' },
  ]);
  expect(warned[2]).toContain(`add "-20" to 'groups'`);
});

test('a 429 is waited out, by that chat alone', async () => {
  warnings();
  const { bot } = await startBot();
  const triesOf = (chat) => bot.calls.filter(({ params }) => params.chat_id === chat);
  bot.intercept = (_method, { chat_id }) => (chat_id === 1 && bot.sent.length === 0 ? tooManyRequests(1) : undefined);
  bot.say(1, 'first');
  await eventually(() => triesOf(1).length).toBeGreaterThan(0);
  bot.say(2, 'second');
  await eventually(() => bot.sent.map(({ text }) => text)).toEqual(['re: second', 're: first']);
  expect(triesOf(1)[1].at - triesOf(1)[0].at).toBeGreaterThan(990);
});

test('a reply to someone who has blocked the bot is given up', async () => {
  warnings();
  const { bot, info } = await startBot();
  const blocked = { ok: false, error_code: 403, description: 'Forbidden: bot was blocked by the user' };
  bot.intercept = (method) => (method === 'sendMessage' ? blocked : undefined);
  bot.say(1, 'hi');
  await eventually(info).toMatchObject({ undelivered: 1, pending: 0, status: 'running' });
});

test('an update that cannot be stored is left with Telegram', async () => {
  warnings();
  const store = new MemoryStore();
  const putRecord = store.putRecord.bind(store);
  store.putRecord = () => Promise.reject(new Error('The disk is full.'));
  const { bot, info } = await startBot({ workspace: Workspace.stateless(store) });
  bot.say(1, 'hi');
  await eventually(() => bot.calls.length).toBeGreaterThan(2);
  expect([info().status, bot.unconfirmed.length]).toEqual(['failing', 1]);
  store.putRecord = putRecord;
  await eventually(() => [bot.textsTo(1), info().status]).toEqual([['re: hi'], 'running']);
});

test('polling outlasts an outage, whose warning has no token in it', async () => {
  const warned = warnings();
  const { bot, info } = await startBot();
  await eventually(() => bot.calls.length).toBe(2);
  bot.intercept = (method) => (method === 'getUpdates' ? '<html>Bad Gateway</html>' : undefined);
  bot.say(1, 'before');
  await eventually(info).toMatchObject({ status: 'failing', problem: expect.stringContaining('[redacted]') });
  expect(inspect([warned, info()])).not.toContain('made-up');
  bot.intercept = () => undefined;
  bot.say(1, 'after');
  await eventually(() => bot.textsTo(1)).toEqual(['re: before', 're: after']);
});

test('updates that are numbered afresh after a quiet time are not skipped', async () => {
  const { bot } = await startBot();
  const isConfirming = ({ offset }) => offset === 501;
  bot.intercept = (_method, params) => {
    if (!isConfirming(params)) return undefined;
    Object.assign(bot, { unconfirmed: [], nextUpdateId: 20, intercept: () => undefined });
    bot.say(1, 'renumbered');
    return { ok: true, result: [] };
  };
  bot.say(1, 'old');
  await eventually(() => bot.textsTo(1)).toEqual(['re: old', 're: renumbered']);
});

test('set-up names what is wrong, and never shows the token', async () => {
  const bot = await startBotApi();
  const { runtime } = await startFleet();
  runtime.agent({ id: 'a' });
  const problem = async (options) => {
    const section = {
      main: { agent: 'a', allowEphemeral: true, telegram: { token: TOKEN, apiRoot: bot.apiRoot, ...options } },
    };
    const error = await failure(() => runtime.use(declared(section, { isOneShot: false })));
    expect(inspect(error, { depth: null })).not.toContain('made-up');
    return `${error.code} ${error.message}`;
  };
  expect(await problem({ token: '1:made-up' })).toMatch(/^CHANNEL_FAILED Channel 'main' .* 401 .* Check 'token'/);
  expect(await problem({ token: 'made-up' })).toMatch(/^INVALID_OPTION telegram: 'token' must be/);
  expect(await problem({ apiRoot: `${bot.apiRoot}/wrong` })).toMatch(/404 .* 'apiRoot'/);
  bot.webhookUrl = 'https://example.com/made-up';
  expect(await problem({})).toContain('deleteWebhook');
  bot.intercept = () => 'not JSON';
  expect(await problem({})).toContain('No Bot API answered');
  const unsafe = await failure(() => telegram({ token: TOKEN, apiRoot: 'http://bots.example.com' }));
  expect(unsafe.message).toContain('plain HTTP');
});

test('a command that makes one call connects to nothing', async () => {
  const bot = await startBotApi();
  const section = { main: { agent: 'a', telegram: { token: TOKEN, apiRoot: bot.apiRoot } } };
  const { runtime } = await startFleet({ modules: [declared(section, { isOneShot: true })] });
  const listed = await runtime.operations.get('channel.list').call({}, { runtime });
  expect(listed.channels).toMatchObject([{ name: 'main', kind: 'telegram', status: 'stopped', access: 'readonly' }]);
  expect(bot.calls).toEqual([]);
});
