// A stand-in model that looks the order up and reports on it. It has its own process, to stay out of the fleet's figures.
import { startMock } from 'rookery/testing';

const mock = await startMock({
  record: false,
  latencyMs: 200,
  chunkDelayMs: 10,
  script({ lastUserText, toolResults: [status] }) {
    const orderId = /A-\d+/.exec(lastUserText)?.[0];
    if (status === undefined) return { toolCalls: [{ name: 'lookup_order', input: { orderId } }] };
    return { text: `Thank you for writing. Order ${orderId} is ${status}. We will keep you posted.`.split(/(?<= )/) };
  },
});
process.send?.(mock.baseUrl);
process.once('disconnect', () => mock.close());
