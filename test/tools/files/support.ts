import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Access, Provider, Runtime, Workspace } from 'rookery';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, expect } from 'vitest';
import { collect } from '../../support/fleet.js';
import { tempFolder } from '../../support/process.js';

/** Makes each file under `dir`, with its folders. */
export function plant(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

/** One runtime for a test file, with its workspace at `<home>/state`. Its model makes the call that it is sent. */
export function sharedRuntime() {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'test-')));
  let mock: Awaited<ReturnType<typeof startMock>>;
  let runtime: Runtime;
  let agents = 0;
  beforeAll(async () => {
    mock = await startMock({
      script: ({ lastUserText, toolResults }) =>
        toolResults.length > 0 ? 'done' : { toolCalls: [JSON.parse(lastUserText)] },
    });
    const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock' });
    runtime = await Runtime.start({ provider, workspace: Workspace.dir(join(home, 'state')) });
  });
  afterAll(async () => {
    await runtime.close({ drainMs: 0 });
    await mock.close();
    rmSync(home, { recursive: true });
  });

  /** `use` gives the output of a call that must succeed, and `refusal` that of one that must fail. */
  function agentWith(options) {
    const agent = runtime.agent({ id: `agent-${agents++}`, access: Access.full(), ...options });
    async function call(name, input = {}, turnOptions = {}) {
      const turn = agent.turn(JSON.stringify({ name, input }), { session: false, ...turnOptions });
      return (await collect(turn)).find(({ type }) => type === 'tool-result');
    }
    const expecting =
      (isError) =>
      async (...args) => {
        const result = await call(...args);
        expect(result.isError, `${JSON.stringify(args).slice(0, 200)}: ${result.output.slice(0, 300)}`).toBe(isError);
        return result.output;
      };
    return { agent, call, use: expecting(false), refusal: expecting(true) };
  }

  /** An agent in a new folder that has these files. */
  function agentIn(files = {}, options = {}) {
    const dir = plant(tempFolder(), files);
    return { dir, ...agentWith({ actionDir: dir, ...options }) };
  }

  return { home, agentWith, agentIn };
}

/** Follows each result's note of how to get the rest, and gives the parts without their notes. */
export async function allParts(use, name, input) {
  const parts = [];
  for (let next = {}; ;) {
    const output = await use(name, { ...input, ...next });
    const note = /\n\[[^\n]*use (offset|startByte|skip) (\d+)[^\n]*\]$/.exec(output);
    parts.push(output.slice(0, note?.index));
    if (!note) return parts;
    next = { [note[1]]: Number(note[2]) };
  }
}

export const numbered = (count, make) => Array.from({ length: count }, (_, n) => make(String(n).padStart(5, '0')));
