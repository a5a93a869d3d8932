import { Harness } from 'rookery';
import { provider, stopModel } from './model.js';

const harness = await Harness.start({ provider });

for await (const event of harness.turn('Why do rooks nest together?', { timeoutMs: 60_000 })) {
  if (event.type === 'text') process.stdout.write(event.text);
  if (event.type === 'retry') console.log('\n(Starting that again.)');
  if (event.type === 'done') console.log(`\nFirst token after ${event.outcome.steps[0]?.firstTokenMs} ms`);
}

await harness.close();
await stopModel();
