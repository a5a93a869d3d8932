import { Harness, tool } from 'rookery';
import { z } from 'zod';
import { provider, stopModel } from './model.js';

const lookupOrder = tool({
  name: 'lookup_order',
  description: 'Gives the status of an order.',
  input: z.object({ orderId: z.string() }),
  effect: 'read',
  execute: ({ orderId }) => ({ orderId, status: 'shipped' }),
});

const harness = await Harness.start({
  provider,
  systemPrompt: 'You answer questions about orders.',
  tools: [lookupOrder],
});
const { reply, steps, usage } = await harness.run('Where is order A-1042?');
console.log(reply);
console.log(`${steps.length} model calls, ${usage.inputTokens + usage.outputTokens} tokens`);

await harness.close();
await stopModel();
