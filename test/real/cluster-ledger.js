import { appendFileSync } from 'node:fs';
import { tool } from 'rookery';

/** A module whose `write` tool adds a line to a file, so that a call that ran twice shows. */
export default ({ file }) => ({
  name: 'ledger',
  tools: [
    tool({
      name: 'record',
      description: 'Records an entry.',
      input: { type: 'object' },
      effect: 'write',
      execute({ entry }) {
        appendFileSync(file, `${entry}\n`);
        return 'recorded';
      },
    }),
  ],
});
