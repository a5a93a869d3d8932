import { Cluster } from 'rookery/cluster';

const cluster = await Cluster.connect({ queue: process.env.ROOKERY_QUEUE ?? 'redis://127.0.0.1:6379' });
const support = cluster.agent('support');
console.log(`Nodes alive: ${(await cluster.stats()).nodes}`);

for await (const event of support.turn('Where is my order?', { session: 'customer-0' })) {
  if (event.type === 'text') process.stdout.write(event.text);
}

// Each customer's turns run in order, on whichever node is free.
const outcomes = await Promise.all(
  Array.from({ length: 300 }, (_, at) => support.run(`Question ${at}.`, { session: `customer-${at % 100}` })),
);
console.log(`\n${outcomes.length} more turns were answered.`);
await cluster.close();
