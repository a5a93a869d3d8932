import { startChannels } from 'rookery/channels';
import { expect, onTestFinished, vi } from 'vitest';
import { startFleet } from '../support/fleet.js';

export const FAILURE_REPLY = 'Sorry, I could not answer that. Please try again later.';

export const eventually = (read) => expect.poll(read, { timeout: 15_000, interval: 10 });

/** The process's warnings until the test ends, which are not printed. */
export function warnings() {
  const seen = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((text, options) => {
    seen.push(`${text}${options?.detail ?? ''}`);
  });
  onTestFinished(() => spy.mockRestore());
  return seen;
}

/** A channel in memory, written against the public interface. */
export function localChannel({ beforeSend = (_reply) => {}, maxReplyLength = undefined } = {}) {
  let lastId = 0;
  return {
    maxReplyLength,
    sent: [],
    start(host) {
      this.host = host;
    },
    async send(reply) {
      await beforeSend(reply);
      this.sent.push(reply);
    },
    say(text, fields = {}) {
      return this.host.receive({ id: `${++lastId}`, chat: 'c', sender: 'u', text, ...fields });
    },
    texts() {
      return this.sent.map(({ text }) => text);
    },
  };
}

/** A fleet whose agent `a` answers `channel`, which is named `main`. */
export async function startBound(channel, { agent: agentOptions = {}, terms = {}, ...options } = {}) {
  const fleet = await startFleet(options);
  const agent = fleet.runtime.agent({ id: 'a', ...agentOptions });
  const handle = await startChannels(fleet.runtime, {
    main: { channel, agent: 'a', allow: ['u'], allowEphemeral: true, ...terms },
  });
  const info = () => handle.list()[0];
  return { ...fleet, agent, handle, info, settled: () => eventually(() => info().pending).toBe(0) };
}
