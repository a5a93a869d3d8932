import { once } from 'node:events';
import { startMock } from 'rookery/testing';
import { onTestFinished } from 'vitest';
import { echo } from '../support/fleet.js';
import { startNode } from '../support/process.js';

/** A script that starts a runtime with one agent on a mock in this process, and then runs `body`. */
export async function hostScript(workspace, body) {
  const mock = await startMock({ script: echo });
  onTestFinished(() => mock.close());
  const source = `
    import { Provider, Runtime, Workspace } from 'rookery';
    const provider = Provider.openaiCompatible({ baseUrl: '${mock.baseUrl}', model: 'mock' });
    const runtime = await Runtime.start({ provider, workers: 2, workspace: ${workspace} });
    const agent = runtime.agent({ id: 'ann' });
    const stayAlive = () => setInterval(() => {}, 1000);
    const faults = new BroadcastChannel('store-faults');
    faults.unref();
    const breakStore = (fault) => new Promise((resolve) => {
      runtime.events.once('store-restarted', resolve);
      faults.postMessage(fault);
    });
    ${body}`;
  return { mock, args: ['--require', './test/support/store-faults.cjs', '--input-type=module', '--eval', source] };
}

export async function startHost(workspace, body, env = {}) {
  const { mock, args } = await hostScript(workspace, body);
  const host = startNode(args, { env });
  return {
    ...host,
    mock,
    async printed(text) {
      const gone = host.ended.then(({ stderr }) => Promise.reject(new Error(`It ended before '${text}': ${stderr}`)));
      gone.catch(() => {});
      while (!host.output.stdout.includes(text)) await Promise.race([once(host.child.stdout, 'data'), gone]);
    },
    kill() {
      host.child.kill('SIGKILL');
      return host.ended;
    },
  };
}

export async function runHost(workspace, body, env = {}) {
  return (await startHost(workspace, body, env)).ended;
}

export const EPHEMERAL = 'Workspace.ephemeral()';
export const inDir = (dir) => `Workspace.dir(${JSON.stringify(dir)})`;
