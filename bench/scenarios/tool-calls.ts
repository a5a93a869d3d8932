import assert from 'node:assert/strict';
import { Access, type AgentSettings, Runtime, tool } from 'rookery';
import { median } from '../harness/measure.ts';
import readNote, { NOTE } from '../harness/module-tool.ts';
import { openProps } from '../harness/props.ts';
import type { Scenario } from '../harness/scenario.ts';

const declared = { description: 'Reads the note.', input: { type: 'object' } };
const tools = [
  tool({ ...declared, name: 'host_read', effect: 'read', execute: readNote }),
  tool({ ...declared, name: 'host_write', effect: 'write', execute: readNote }),
  tool({ ...declared, name: 'module', effect: 'read', module: new URL('../harness/module-tool.ts', import.meta.url) }),
];

/** The tool, its input, and the settings that it needs. */
const KINDS: Record<string, [string, object, AgentSettings?]> = {
  hostReadUs: ['host_read', {}],
  hostWriteUs: ['host_write', {}],
  moduleUs: ['module', {}],
  mcpUs: ['notes__read', {}],
  skillUs: ['read_skill', { name: 'notes' }],
  readFileUs: ['read_file', { path: 'note.txt' }],
  writeFileUs: ['write_file', { path: 'copy.txt', content: NOTE }],
  grepUs: ['grep', { pattern: 'needle' }],
  webFetchUs: ['web_fetch', {}],
  shellUs: ['shell', { command: 'cat note.txt' }, { sandbox: 'none' }],
  jailedShellUs: ['shell', { command: 'cat note.txt' }],
};

/** One call at a time: the median wall time from its `tool-call` event to its `tool-result` event. It needs bubblewrap. */
export const run: Scenario = async ({ quick }) => {
  await using props = await openProps(({ lastUserText, toolResults }) =>
    toolResults.length > 0 ? 'Done.' : { toolCalls: [JSON.parse(lastUserText)] },
  );
  const { mock, actionDir, skillsDir, mcp } = props;
  await using runtime = await Runtime.start({ provider: mock.provider() });
  const figures: Record<string, number> = {};
  for (const [figure, [name, input, settings]] of Object.entries(KINDS)) {
    await using agent = runtime.agent({
      id: 'caller',
      access: Access.full(),
      toolGroups: ['files', 'shell', 'web'],
      web: { allowHosts: ['127.0.0.1'] },
      ...{ tools, actionDir, skillsDir, mcp, ...settings },
    });
    const call = JSON.stringify({ name, input: name === 'web_fetch' ? { url: `${mock.baseUrl}/models` } : input });
    const times: number[] = [];
    for (let left = quick ? 2 : 200; left > 0; left--) {
      let calledAt = 0;
      await agent.run(call, {
        onProgress(event) {
          if (event.type === 'tool-call') calledAt = performance.now();
          if (event.type === 'tool-result' && !event.isError) times.push((performance.now() - calledAt) * 1000);
        },
      });
    }
    assert.equal(times.length, quick ? 2 : 200, `Calls of ${name} failed.`);
    figures[figure] = median(times);
  }
  return { figures };
};
