import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { openWorkspace } from '../../src/supervisor/workspace/open.js';

// The public API does not expose a runtime's raw store, so these tests open it from source, on the built thread.
vi.mock('../../src/protocol/worker-file.js', () => ({
  workerFile: (name) => fileURLToPath(new URL(`../../dist/workers/${name}.js`, import.meta.url)),
}));

export async function open(workspace, onRestart = () => {}) {
  const opened = await openWorkspace(workspace, onRestart);
  onTestFinished(() => opened.close());
  return opened;
}
