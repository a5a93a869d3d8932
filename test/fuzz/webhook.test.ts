import { createHmac } from 'node:crypto';
import * as fc from 'fast-check';
import { webhook } from 'rookery/channels';
import { expect, test } from 'vitest';
import { anyCharacter, awkwardText, damaged, forAll, oneOf, SLIP } from '../support/fuzz.js';

const key = Buffer.alloc(32, 'made up');

/** `send` signs a message, lets `tamper` change it, and gives the answer and what the channel passed on. */
async function start() {
  const received = [];
  const channel = webhook({ secret: `whsec_${key.toString('base64')}` });
  await channel.start({ receive: async (message) => received.push(message) && 'accepted' });
  return async (payload, tamper = (parts) => parts) => {
    const signed = { id: 'm1', timestamp: `${Math.floor(Date.now() / 1000)}`, body: JSON.stringify(payload) };
    const signature = createHmac('sha256', key).update(Object.values(signed).join('.')).digest('base64');
    const { body, ...fields } = tamper({ ...signed, signature: `v1,${signature}` });
    const headers = Object.entries(fields).map(([name, value]) => [`webhook-${name}`, value]);
    const response = await channel.fetch(new Request('http://localhost/', { method: 'POST', headers, body }));
    return { status: response.status, answer: await response.text(), received: received.splice(0) };
  };
}

test('a signed message arrives as it is, and with any one character changed it does not arrive', async () => {
  const send = await start();
  const changes = fc.oneof(
    fc.tuple(oneOf('id', 'timestamp', 'signature'), oneOf('', ...'019aZ+/=.,-')),
    fc.tuple(fc.constant('body'), anyCharacter),
  );
  await forAll(200, awkwardText, changes, fc.nat(), async (more, [part, character], place) => {
    const payload = { sender: 'u', text: `x${more}` };
    expect(await send(payload)).toMatchObject({ status: 202, received: [payload] });
    const tampered = await send(payload, (parts) => {
      const text = parts[part];
      const characters = [...text];
      const changed = characters.with(place % characters.length, character).join('');
      fc.pre(changed !== text);
      return { ...parts, [part]: changed };
    });
    expect(tampered).toMatchObject({ status: 401, received: [] });
  });
});

test('a signed body that is damaged arrives as text, or is refused as a bad request', async () => {
  const send = await start();
  await forAll(150, damaged([{ sender: 'u', chat: 'c', text: 'Hi' }]), async ([payload]) => {
    const { status, answer, received } = await send(payload);
    expect([status, received.length]).toEqual(status === 202 ? [202, 1] : [400, 0]);
    expect(answer).not.toMatch(SLIP);
    for (const value of received.flatMap(Object.values)) expect(value).toMatch(/./s);
  });
});
