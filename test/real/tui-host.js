// A program that shows its runtime with startTui. `setup` is code to run first, with `runtime` and `agent` in scope.
import { Access, Provider, Runtime, tool } from 'rookery';
import { startTui } from 'rookery/tui';

const { baseUrl, setup = '', options } = JSON.parse(process.argv[2]);
const input = { type: 'object' };
const tools = [
  tool({
    name: 'lookup',
    description: 'Gives its text back, as often as asked.',
    effect: 'read',
    input,
    execute: ({ text, times = 1 }) => text.repeat(times),
  }),
  tool({ name: 'refund', description: 'Pays money back.', effect: 'write', input, execute: () => 'Refunded.' }),
];

const runtime = await Runtime.start({ provider: Provider.openaiCompatible({ baseUrl, model: 'mock' }), workers: 1 });
const agent = runtime.agent({ id: 'support', access: Access.supervised(), tools });
const AsyncFunction = (async () => {}).constructor;
await new AsyncFunction('runtime', 'agent', setup)(runtime, agent);
await startTui(runtime, options);
console.log(`Closed with ${runtime.stats().activeTurns + runtime.stats().parkedTurns} turns left.`);
await runtime.close();
