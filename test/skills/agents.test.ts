import { execFile } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep, setImmediate as tick } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { failure, gate } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { folderOf, listed, namesOf, read, script, skillFile, startAgent } from './support.js';

const skillsOf = (...names) => Object.fromEntries(names.map((name) => [`${name}/SKILL.md`, skillFile(name)]));
const copyOf = (agent) => join(agent.homeDir, 'skills');

/** Takes long enough to copy that a test can act meanwhile. Its last file is `z`. */
function slowSkills() {
  const files = Array.from({ length: 400 }, (_, n) => [`big/${n}`, 'x']);
  return folderOf({ ...skillsOf('big'), ...Object.fromEntries(files), 'big/z': 'old' });
}

async function untilCopying(agent) {
  while (!existsSync(`${copyOf(agent)}.partial`)) await tick();
}

function useHome(files) {
  const home = folderOf(files);
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  return home;
}

test('only names and descriptions enter the prompt, and read_skill loads the rest', async () => {
  const skillsDir = folderOf({ ...skillsOf('pdf', 'sql'), 'pdf/references/forms.md': 'Forms.' });
  const { agent, mock } = await startAgent({ skillsDir, systemPrompt: 'Be brief.' });
  const { reply: prompt } = await agent.run('Hi.');
  expect(prompt).toMatch(/^Be brief\.\n\n.*\n.*"pdf".*"About pdf\.".*\n.*"sql".*"About sql\.".*$/);
  expect(JSON.stringify(mock.requests[0].body)).not.toMatch(/Do pdf|forms/);
  expect(mock.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(['read_skill']);

  expect(await read(agent, { name: 'sql' })).toBe('Do sql.');
  expect(await read(agent, { name: 'pdf' })).toMatch(/^Do pdf\.\n\n.*"references\/forms\.md"/);
  expect(await read(agent, { name: 'pdf', path: 'references/forms.md' })).toBe('Forms.');
});

test.each([
  ['an empty folder', {}, {}],
  ['a skill kept from models', { 'SKILL.md': skillFile('a', 'b\ndisable-model-invocation: true') }, {}],
  ['read_skill disallowed', skillsOf('a'), { disallowTools: ['read_skill'] }],
  ['the skills domain off', skillsOf('a'), { domains: [] }],
])('nothing is added with %s', async (_, files, options) => {
  const { agent, mock } = await startAgent({ skillsDir: folderOf(files), ...options });
  expect((await agent.run('Hi.')).reply).toBe('No prompt.');
  expect(mock.requests[0].body.tools).toBeUndefined();
});

test('the copy is made on first use, replaces an older one, and then stands alone', async () => {
  const skillsDir = folderOf({ ...skillsOf('pdf'), 'pdf/run.sh': '' });
  chmodSync(join(skillsDir, 'pdf/run.sh'), 0o755);
  const { agent } = await startAgent({ skillsDir });
  expect(existsSync(agent.homeDir)).toBe(false);
  folderOf({ 'skills/stale/SKILL.md': '', 'skills.partial/new/x': '' }, agent.homeDir);

  await Promise.all([agent.run('One.'), agent.run('Two.')]);
  expect(readdirSync(agent.homeDir)).toEqual(['skills']);
  expect(readdirSync(copyOf(agent))).toEqual(['pdf']);
  expect(statSync(join(copyOf(agent), 'pdf/run.sh')).mode & 0o777).toBe(0o700);

  rmSync(skillsDir, { recursive: true });
  expect(await read(agent, { name: 'pdf' })).toContain('Do pdf.');
});

test('an agent that starts after an edit sees it, and an earlier one keeps what it had', async () => {
  const skillsDir = folderOf(skillsOf('pdf'));
  const { agent, runtime } = await startAgent({ skillsDir });
  await agent.run('Hi.');
  folderOf({ 'pdf/SKILL.md': skillFile('pdf', 'Newer.', 'Do it anew.') }, skillsDir);
  const later = runtime.agent({ id: 'later', skillsDir });
  expect(await listed(later)).toEqual([{ name: 'pdf', description: 'Newer.' }]);
  expect(await read(later, { name: 'pdf' })).toBe('Do it anew.');
  expect(await listed(agent)).toEqual([{ name: 'pdf', description: 'About pdf.' }]);
  expect(await read(agent, { name: 'pdf' })).toBe('Do pdf.');
});

test('an update replaces the copy, and a turn already running keeps its skills', async () => {
  const { passed, open } = gate();
  const held = async (request) => (request.index === 0 ? passed.then(() => script(request)) : script(request));
  const { agent, mock } = await startAgent({ skillsDir: folderOf(skillsOf('old')) }, { script: held });
  const running = read(agent, { name: 'old' });
  await mock.waitForRequests(1);

  agent.update({ skillsDir: join(folderOf(skillsOf('new')), 'new') });
  expect(await namesOf(agent)).toEqual(['new']);
  expect(readdirSync(copyOf(agent))).toEqual(['new']);
  open();
  expect(await running).toBe('Do old.');
});

test('a faulty folder leaves the last copy, and works once it is mended', async () => {
  const { agent } = await startAgent({ skillsDir: folderOf(skillsOf('old')) });
  await agent.run('Hi.');
  const skillsDir = folderOf({ 'new/SKILL.md': 'Oops.' });
  agent.update({ skillsDir });
  expect((await failure(agent.run('Hi.'))).code).toBe('INVALID_SKILL');
  expect(readdirSync(copyOf(agent))).toEqual(['old']);
  folderOf(skillsOf('new'), skillsDir);
  expect(await namesOf(agent)).toEqual(['new']);
});

test('cancelling the turn that began a copy does not fail another that waits for it', async () => {
  const { agent } = await startAgent({ skillsDir: slowSkills() });
  const first = agent.turn('Hi.');
  const second = namesOf(agent);
  await untilCopying(agent);
  expect(existsSync(copyOf(agent))).toBe(false);
  first.cancel();
  expect((await failure(first.outcome)).code).toBe('CANCELLED');
  expect(await second).toEqual(['big']);
});

test('a purge during a copy leaves nothing', async () => {
  const { agent, runtime } = await startAgent({ skillsDir: slowSkills() });
  const { homeDir } = agent;
  const ended = failure(agent.run('Hi.'));
  await untilCopying(agent);
  await runtime.removeAgent(agent.id, { purge: true });
  expect((await ended).code).toBe('AGENT_REMOVED');
  await sleep(200);
  expect(existsSync(homeDir)).toBe(false);
});

test('a file that changes during a copy is checked again', async () => {
  const skillsDir = slowSkills();
  const { agent, runtime } = await startAgent({ skillsDir });
  const edited = agent.run('Hi.');
  await untilCopying(agent);
  folderOf({ 'big/z': 'newer' }, skillsDir);
  await edited;
  expect(readFileSync(join(copyOf(agent), 'big/z'), 'utf8')).toBe('newer');

  const other = runtime.agent({ id: 'other', skillsDir });
  const swapped = failure(other.run('Hi.'));
  await untilCopying(other);
  rmSync(join(skillsDir, 'big/z'));
  symlinkSync(join(folderOf({ key: 'SECRET' }), 'key'), join(skillsDir, 'big/z'));
  expect((await swapped).message).toContain('leaves its bundle');
  expect(readdirSync(other.homeDir)).toEqual([]);
});

test("the user's own skills stay hidden until they are asked for, and lose a name to skillsDir", async () => {
  useHome({
    '.agents/skills/mine/SKILL.md': skillFile('mine'),
    '.claude/skills/also/SKILL.md': skillFile('also'),
    '.claude/skills/pdf/SKILL.md': skillFile('pdf', 'Shadowed.', 'Shadowed.'),
  });
  const { agent } = await startAgent({ skillsDir: folderOf(skillsOf('pdf')) });
  expect(await namesOf(agent)).toEqual(['pdf']);
  expect(await read(agent, { name: 'mine' })).toContain('no such skill');

  agent.update({ includeUserSkills: true });
  expect(await namesOf(agent)).toEqual(['pdf', 'mine', 'also']);
  expect(await read(agent, { name: 'mine' })).toBe('Do mine.');
  expect(await read(agent, { name: 'pdf' })).toBe('Do pdf.');
  expect(readdirSync(copyOf(agent))).toEqual(['pdf']);
});

test("a user's bundle may be a link, and a faulty one is left out with one warning", async () => {
  const home = useHome({ '.claude/skills/bad/SKILL.md': 'Oops.', 'dotfiles/good/SKILL.md': skillFile('good') });
  symlinkSync(join(home, 'dotfiles/good'), join(home, '.claude/skills/good'));
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { agent, runtime } = await startAgent({ includeUserSkills: true });
  expect(await namesOf(agent)).toEqual(['good']);
  expect(await namesOf(runtime.agent({ id: 'b', includeUserSkills: true }))).toEqual(['good']);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('bad/SKILL.md has no front matter'), 'RookeryWarning']]);
});

test('a thousand first turns at once need few file descriptors, and the agents share one index', async () => {
  // Unshared, these descriptions alone would be 12 KB an agent.
  const skillsDir = folderOf({
    'a/SKILL.md': skillFile('a', 'a'.repeat(4000)),
    'b/SKILL.md': skillFile('b', 'b'.repeat(4000)),
    'c/SKILL.md': skillFile('c', 'c'.repeat(4000)),
  });
  const source = `
    import { Runtime } from 'rookery';
    import { startMock } from 'rookery/testing';
    const mock = await startMock({ script: ['ok'], record: false });
    const runtime = await Runtime.start({ provider: mock.provider({ rateLimit: { maxConcurrent: 16 } }), workers: 1 });
    const run = (id) => runtime.agent({ id, skillsDir: ${JSON.stringify(skillsDir)} }).run('Hi.', { session: false });
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    await run('first');
    const before = heap();
    await Promise.all(Array.from({ length: 1000 }, (_, n) => run('burst' + n)));
    for (let n = 0; n < 200; n++) await run('late' + n);
    console.log((heap() - before) / 1200);
    await runtime.close();
    await mock.close();`;
  const node = [process.execPath, '--expose-gc', '--input-type=module', '--eval', source];
  const { stdout } = await promisify(execFile)('sh', ['-c', 'ulimit -n 160 && exec "$@"', 'sh', ...node], {
    env: { PATH: process.env.PATH, TMPDIR: tempFolder() },
    timeout: 50_000,
  });
  expect(Number.parseFloat(stdout)).toBeLessThan(8000);
}, 60_000);
