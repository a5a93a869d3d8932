// One scenario for one subject. It sends its measurement to the parent, and exits.
import type { Job, Scenario } from './scenario.ts';

process.on('disconnect', () => process.exit(1));
process.on('uncaughtException', (error) => {
  console.error(error);
  process.send?.({ error: String(error) }, () => process.exit(1));
});

const job: Job = JSON.parse(process.argv[2] ?? '');
const { run }: { run: Scenario } = await import(`../scenarios/${job.scenario}.ts`);
process.send?.({ measurement: await run(job) }, () => process.exit(0));
