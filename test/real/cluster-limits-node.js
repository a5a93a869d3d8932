import { Provider, Runtime } from 'rookery';
import { clusterNode } from 'rookery/cluster';

const { providers, agents, budget, node } = JSON.parse(process.argv[2]);
const made = providers.map((options) => Provider.openaiCompatible(options));
const runtime = await Runtime.start({ provider: made[0], budget, workers: 1 });
for (const { provider = 0, ...agent } of agents) runtime.agent({ ...agent, provider: made[provider] });
await runtime.use(clusterNode(node));
console.log('ready');
