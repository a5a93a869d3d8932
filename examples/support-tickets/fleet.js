// `npm start`: a fleet of agents, each with its own prompt and a tool, answers support tickets.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createHistogram } from 'node:perf_hooks';
import { Command } from 'commander';
import { Provider, RookeryError, Runtime, tool } from 'rookery';
import { z } from 'zod';
import { progressBar } from './progress-bar.js';
import { orderStatus, tickets } from './sample.js';

const program = new Command('npm start --')
  .option('--agents <count>', 'how many agents', Number, 1000)
  .option('--base-url <url>', 'a real server in place of the mock; its key is ROOKERY_API_KEY')
  .option('--model <name>', 'the model on that server')
  .option('--max-active-turns <count>', 'how many turns run at once', Number)
  .option('--max-output-tokens <count>', 'the most tokens in one reply', Number, 256)
  .parse();
const { agents: count, baseUrl, model, maxActiveTurns, maxOutputTokens } = program.opts();
if (!baseUrl !== !model) program.error('Give both --base-url and --model, or neither.', { exitCode: 2 });
if (!Number.isInteger(count) || count < 1) program.error('--agents takes a whole number from 1.', { exitCode: 2 });

async function chooseProvider() {
  if (baseUrl) {
    console.log(`Running ${count} agents against ${model}. A hosted model charges for this.`);
    return Provider.openaiCompatible({ baseUrl, model, apiKey: process.env.ROOKERY_API_KEY || undefined });
  }
  console.log(`Running ${count} agents against the built-in mock model (200 ms latency). Nothing is spent.`);
  console.log('For a real model: npm start -- --base-url URL --model NAME');
  const child = fork(new URL('./mock-model.js', import.meta.url));
  const [mockUrl] = await once(child, 'message');
  child.unref();
  child.channel?.unref();
  return Provider.openaiCompatible({ baseUrl: mockUrl, model: 'mock' });
}

const lookupOrder = tool({
  name: 'lookup_order',
  description: 'Gives the status of an order.',
  input: z.object({ orderId: z.enum(Object.keys(orderStatus)) }),
  effect: 'read',
  execute: ({ orderId }) => orderStatus[orderId],
});

async function runFleet() {
  const runtime = await Runtime.start({ provider: await chooseProvider(), maxActiveTurns });
  const rssBefore = process.memoryUsage.rss();
  const startedAt = performance.now();
  const latencyMs = createHistogram();
  const advance = progressBar(count);

  const results = await Promise.allSettled(
    Array.from({ length: count }, async (_, n) => {
      const agent = runtime.agent({
        id: `desk-${n}`,
        systemPrompt: `You staff support desk ${n}. Look the order up, then answer in two sentences.`,
        tools: [lookupOrder],
      });
      const sentAt = performance.now();
      const outcome = await agent.run(tickets[n % tickets.length] ?? '', { maxOutputTokens }).finally(advance);
      latencyMs.record(Math.ceil(performance.now() - sentAt));
      return outcome;
    }),
  );
  const seconds = (performance.now() - startedAt) / 1000;
  const rss = process.memoryUsage.rss();
  const { completedTurns, failedTurns, usage } = runtime.stats();
  await runtime.close();

  const [first] = results;
  if (first?.status === 'fulfilled') console.log(`\n> ${tickets[0]}\n${JSON.stringify(first.value.reply)}`);
  console.log(`
answered        ${completedTurns} of ${count}, in ${seconds.toFixed(2)} s
turns a second  ${Math.round(completedTurns / seconds)}
latency         p50 ${latencyMs.percentile(50)} ms, p99 ${latencyMs.percentile(99)} ms
memory          ${Math.round((rss - rssBefore) / 1024 / count)} KiB an agent, counting threads that started and code that warmed up (${Math.round(rss / 2 ** 20)} MiB in all)
tokens          ${usage.inputTokens} in, ${usage.outputTokens} out`);

  const failure = results.find((result) => result.status === 'rejected');
  if (failure) program.error(`${failedTurns} turns failed. The first: ${JSON.stringify(failure.reason.message)}`);
}

await runFleet().catch((error) => {
  if (!(error instanceof RookeryError)) throw error;
  program.error(error.message, { exitCode: error.code === 'INVALID_OPTION' ? 2 : 1 });
});
