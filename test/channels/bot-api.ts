import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const TOKEN = '4242:made-up_token-for-tests';

const refusal = (error_code, description, parameters?) => ({ ok: false, error_code, description, parameters });

export const tooManyRequests = (seconds) =>
  refusal(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds });

/**
 * A Bot API server for one bot. An update is kept until a `getUpdates` has an offset above it, a second poll ends the
 * first with 409, and a text must be 1 to 4,096 characters. `intercept` can answer a call in its place.
 */
export async function startBotApi() {
  const changes = new EventEmitter();
  let lastMessageId = 0;
  const bot = {
    apiRoot: '',
    webhookUrl: '',
    nextUpdateId: 500,
    unconfirmed: [],
    calls: [],
    sent: [],
    intercept: (_method, _params) => undefined,
    textsTo: (chatId) => bot.sent.filter(({ chat_id }) => chat_id === chatId).map(({ text }) => text),
    push(update) {
      bot.unconfirmed.push({ ...update, update_id: bot.nextUpdateId++ });
      changes.emit('wake');
      return update;
    },
    message: (userId, text, fields = {}) => ({
      message_id: ++lastMessageId,
      date: Math.floor(Date.now() / 1000),
      from: { id: userId, is_bot: false, first_name: `User ${userId}` },
      chat: { id: userId, type: 'private' },
      text,
      ...fields,
    }),
    say: (userId, text, fields?) => bot.push({ message: bot.message(userId, text, fields) }),
  };

  const methods = {
    getWebhookInfo: () => ({ ok: true, result: { url: bot.webhookUrl, pending_update_count: bot.unconfirmed.length } }),
    async getUpdates({ offset = 0, limit = 100, timeout = 0 }) {
      changes.emit('wake', 'conflict');
      bot.unconfirmed = bot.unconfirmed.filter(({ update_id }) => update_id >= offset);
      if (bot.unconfirmed.length === 0) {
        const [why] = await once(changes, 'wake', { signal: AbortSignal.timeout(timeout * 1000) }).catch(() => []);
        if (why === 'conflict') return refusal(409, 'Conflict: terminated by other getUpdates request');
      }
      return { ok: true, result: bot.unconfirmed.filter(({ update_id }) => update_id >= offset).slice(0, limit) };
    },
    sendMessage(params) {
      const { text, chat_id } = params;
      if (text.trim() === '') return refusal(400, 'Bad Request: message text is empty');
      if (text.length > 4096) return refusal(400, 'Bad Request: message is too long');
      if (!text.isWellFormed()) return refusal(400, 'Bad Request: strings must be encoded in UTF-8');
      bot.sent.push(params);
      return { ok: true, result: { message_id: ++lastMessageId, chat: { id: chat_id }, text } };
    },
  };

  const server = createServer(async (request, response) => {
    const [, token, method] = /^\/bot([^/]*)\/(\w+)$/.exec(request.url) ?? [];
    const params = await json(request).catch(() => ({}));
    bot.calls.push({ method, params, at: performance.now() });
    let answer = await bot.intercept(method, params);
    if (!methods[method]) answer ??= refusal(404, 'Not Found');
    answer ??= token === TOKEN ? await methods[method](params) : refusal(401, 'Unauthorized');
    response.writeHead(answer.error_code ?? 200).end(typeof answer === 'string' ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  bot.apiRoot = `http://127.0.0.1:${server.address().port}`;
  return bot;
}
