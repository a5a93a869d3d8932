import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Access, Provider, Runtime } from 'rookery';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll } from 'vitest';
import { tempFolder } from '../support/process.js';

/** Passes the user's message to `shell` as its input, and replies with the result. */
const script = ({ lastUserText, toolResults }) =>
  toolResults.length > 0 ? toolResults[0] : { toolCalls: [{ name: 'shell', input: JSON.parse(lastUserText) }] };

/** One mock and runtime for a whole file. The function returned makes an agent, by default in a folder of its own. */
export function useShell(defaults = {}) {
  let mock: Awaited<ReturnType<typeof startMock>>;
  let runtime: Runtime;
  let made = 0;
  beforeAll(async () => {
    mock = await startMock({ script });
    const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock' });
    runtime = await Runtime.start({ provider, workers: 1 });
  });
  afterAll(async () => {
    await runtime.close({ drainMs: 0 });
    await mock.close();
  });

  return (options = {}) => {
    const settings = { id: `agent-${made++}`, actionDir: tempFolder(), access: Access.full(), ...defaults, ...options };
    const agent = runtime.agent(settings);
    const sh = async (command, { timeoutMs, ...turn } = {}) =>
      (await agent.run(JSON.stringify({ command, timeoutMs }), turn)).reply;
    return { agent, mock, sh, folder: settings.actionDir };
  };
}

/** The source of a host that prints the result of each command. It closes neither its runtime nor its process. */
export function hostSource(commands, { agent, workspace = '', grants = [] }) {
  return `
    import { Access, Provider, Runtime, Workspace } from 'rookery';
    import { startMock } from 'rookery/testing';
    const mock = await startMock({ script: ${script} });
    const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock' });
    const runtime = await Runtime.start({ provider, workers: 1, workspace: ${workspace ? `Workspace.dir(${JSON.stringify(workspace)})` : undefined} });
    const access = ${JSON.stringify(grants)}.reduce((access, grant) => access.trust(...grant), Access.full());
    const agent = runtime.agent({ id: 'a', access, ...${JSON.stringify(agent)} });
    const results = [];
    for (const command of ${JSON.stringify(commands)}) results.push((await agent.run(JSON.stringify({ command }))).reply);
    console.log(JSON.stringify(results));
    await mock.close();`;
}

export function writeFiles(folder, files, mode = 0o666) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode });
  }
}

/**
 * Watches a command's processes, in any namespace, through a FIFO that they all inherit. `gone` settles once the last
 * has ended. They would outlast the test's own time limit.
 */
export function watchedTree(folder, { launchers = [''], last = 'wait' } = {}) {
  execFileSync('mkfifo', ['-m', '666', join(folder, 'alive')]);
  const fifo = createReadStream(join(folder, 'alive'));
  const jobs = launchers.map((launcher) => `(${launcher} sh -c 'sleep 90 & printf x >&9; wait' &);`).join(' ');
  let count = 0;
  return {
    command: `exec 9>alive; trap '' TERM HUP; ${jobs} sleep 90 & ${last}`,
    started: new Promise((resolve) =>
      fifo.on('data', ({ length }) => {
        count += length;
        if (count === launchers.length) resolve(count);
      }),
    ),
    gone: once(fifo, 'end'),
  };
}
