import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Harness, Workspace } from 'rookery';
import { provider, stopModel } from './model.js';

const folder = mkdtempSync(join(tmpdir(), 'sessions-example-'));
const options = { provider, workspace: Workspace.dir(folder) };

const first = await Harness.start(options);
await first.run('My order is A-1042.', { session: 'customer-7' });
await first.close();

// A later runtime, in this process or another, goes on from the same folder.
const second = await Harness.start(options);
await second.run('Which order was it?', { session: 'customer-7' });
for (const { role, content } of await second.sessions.messages('customer-7')) console.log(`${role}: ${content}`);

await second.close();
await stopModel();
rmSync(folder, { recursive: true });
