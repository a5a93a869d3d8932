import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { McpServer } from 'rookery';
import { type MockScript, startMock } from 'rookery/testing';
import { NOTE } from './module-tool.ts';

export const NOTES_SERVER = {
  name: 'notes',
  command: process.execPath,
  args: [join(import.meta.dirname, 'mcp-server.ts')],
};

/** A folder with a file and a skill, a small MCP server, and a mock in this process. */
export async function openProps(script: MockScript) {
  const folder = mkdtempSync(join(tmpdir(), 'rookery-bench-'));
  const actionDir = join(folder, 'work');
  const skillsDir = join(folder, 'skills');
  mkdirSync(actionDir);
  mkdirSync(join(skillsDir, 'notes'), { recursive: true });
  writeFileSync(join(actionDir, 'note.txt'), `${NOTE}\n`.repeat(40));
  writeFileSync(join(skillsDir, 'notes', 'SKILL.md'), `---\nname: notes\ndescription: Keeps notes.\n---\n${NOTE}\n`);
  const mock = await startMock({ script, record: false });
  return {
    actionDir,
    skillsDir,
    mock,
    mcp: [McpServer.stdio(NOTES_SERVER)],
    async [Symbol.asyncDispose]() {
      await mock.close();
      rmSync(folder, { recursive: true });
    },
  };
}
