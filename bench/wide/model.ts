// The model server of the wide scenario, plain and behind TLS, in a process of its own.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { type MockReply, type MockRequest, startMock } from 'rookery/testing';

export interface Model {
  plainUrl: string;
  tlsUrl: string;
  ca: string;
}

/** The reply is the size of what it was sent, so that a caller can check that all of it arrived. */
function script({ lastUserText, toolResults, body }: MockRequest): MockReply {
  const [order, count] = lastUserText.slice(0, 20).split(' ');
  if (order === 'repeat') return { text: Array(Number(count)).fill('字 ') };
  if (order === 'fetch') return toolResults[0]?.length.toString() ?? { toolCalls: [{ name: 'fetch' }] };
  if (order === 'tools') return String(body.tools?.length);
  if (order === 'history') return String(body.messages?.length);
  return String(body.messages?.reduce((size, { content }) => size + (content?.length ?? 0), 0));
}

const mock = await startMock({ script, record: false });
const request =
  'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -keyout -';
const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
const tls = createServer({ key: pem, cert: pem, noDelay: true }, (socket) => {
  const inner = connect({ host: '127.0.0.1', port: Number(new URL(mock.baseUrl).port), noDelay: true });
  pipeline(socket, inner, socket, () => {});
});
await once(tls.listen(0, '127.0.0.1'), 'listening');

process.on('disconnect', () => process.exit());
process.send?.({
  plainUrl: mock.baseUrl,
  tlsUrl: `https://127.0.0.1:${(tls.address() as AddressInfo).port}/v1`,
  ca: pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')),
} satisfies Model);
