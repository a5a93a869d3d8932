import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { Access } from 'rookery';
import { describe, expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';
import { tempFolder } from '../support/process.js';
import { plant, sharedRuntime } from '../tools/files/support.js';

const { home, agentIn, agentWith } = sharedRuntime();
const INPUTS = {
  read_file: {},
  write_file: { content: 'changed' },
  edit_file: { oldText: 'SECRET', newText: 'changed' },
  list_dir: {},
  glob: { pattern: '**' },
  grep: { pattern: '.' },
};
const write = { path: 'f', content: 'new' };

async function expectDenied({ refusal }, path, reason) {
  for (const [name, input] of Object.entries(INPUTS)) {
    expect(await refusal(name, { ...input, path })).toMatch(new RegExp(`Access denied: .*${reason}`));
  }
}

/** `work` is the agent's, and each file that it may not read says SECRET. */
function neighbourhood() {
  const root = plant(tempFolder(), {
    'work/f': 'open',
    'work/sub/f': 'open',
    'work/.ssh/f': 'SECRET',
    'work-2/f': 'SECRET',
    'out/f': 'SECRET',
    f: 'SECRET',
  });
  const links = { out: '../out', file: '../f', dangling: '../new', keys: '.ssh', 'sub/up': '..', loop: 'loop' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, 'work', name));
  return { root, ...agentWith({ actionDir: join(root, 'work') }) };
}

describe('tiers and grants', () => {
  test('readonly reads, and has no tool that writes', async () => {
    const { use, refusal, dir } = agentIn({ f: 'SECRET' }, { access: Access.readonly() });
    expect(await use('read_file', { path: 'f' })).toBe('SECRET');
    for (const name of ['write_file', 'edit_file']) {
      expect(await refusal(name, { ...INPUTS[name], path: 'f' })).toContain('no tool named');
    }
    expect(readFileSync(join(dir, 'f'), 'utf8')).toBe('SECRET');
  });

  test('supervised asks before each write, and before no read', async () => {
    const answers = ['deny', 'approve'];
    const { use, refusal } = agentIn({ f: 'old' }, { access: Access.supervised(), onApproval: () => answers.shift() });
    await refusal('write_file', write);
    expect(await use('read_file', { path: 'f' })).toBe('old');
    await use('write_file', write);
    expect(await use('read_file', { path: 'f' })).toBe('new');
  });

  test('trust adds a folder to read, or one to write', async () => {
    const [docs, drafts] = [plant(tempFolder(), { f: 'SECRET' }), tempFolder()];
    const { use, refusal } = agentIn({}, { access: Access.full().trust(docs, 'read').trust(drafts, 'write') });
    expect(await use('grep', { pattern: 'S', path: docs })).toBe(`${docs}/f:1:SECRET`);
    for (const name of ['write_file', 'edit_file']) {
      expect(await refusal(name, { ...INPUTS[name], path: `${docs}/f` })).toContain('may be read, but not written');
    }
    await use('write_file', { ...write, path: `${drafts}/f` });
    expect(readdirSync(drafts)).toEqual(['f']);
  });

  test("relative paths start at the turn's cwd, which must lie in a grant", async () => {
    const { use, refusal, call, root } = neighbourhood();
    const cwd = join(root, 'work/sub');
    await use('write_file', write, { cwd });
    expect(await use('read_file', { path: 'sub/f' })).toBe('new');
    expect(await use('read_file', { path: '../f' }, { cwd })).toBe('open');
    expect((await failure(call('list_dir', {}, { cwd: root }))).code).toBe('INVALID_OPTION');
    expect(await refusal('read_file', { path: 'f' }, { cwd: join(root, 'work/out') })).toContain('leads outside');
  });

  test('an actionDir may be a symlink', async () => {
    const link = join(tempFolder(), 'link');
    symlinkSync(plant(tempFolder(), { f: 'text' }), link);
    expect(await agentWith({ actionDir: link }).use('grep', { pattern: 't', path: `${link}/f` })).toBe('f:1:text');
  });

  test('an agent with only toolGroups has a folder of its own, and one with nothing has no tools', async () => {
    const [one, other] = [agentWith({ toolGroups: ['files'] }), agentWith({ toolGroups: ['files'] })];
    await one.use('write_file', write);
    expect(await one.use('grep', { pattern: 'new' })).toBe('f:1:new');
    expect(await one.use('glob', { pattern: '*' })).toBe('f');
    expect(await other.use('list_dir')).toBe('[The folder is empty.]');
    await expectDenied(one, '..', 'leads outside');
    await expectDenied(other, join(one.agent.homeDir, readdirSync(one.agent.homeDir)[0], 'f'), 'leads outside');
    expect(await agentWith({}).refusal('list_dir')).toContain('no tool named');
  });
});

describe('out of reach', () => {
  test.each(['..', '../f', 'sub/../../f', 'gone/../../f', '../work-2/f', 'out/f', 'out/../f', 'file', 'dangling'])(
    '%s leads outside',
    async (path) => {
      const agent = neighbourhood();
      await expectDenied(agent, path, 'leads outside');
      expect(readdirSync(agent.root)).toEqual(['f', 'out', 'work', 'work-2']);
    },
  );

  test('a search follows no symlink, and its pattern does not lead out', async () => {
    const { use, refusal, root } = neighbourhood();
    expect(await use('grep', { pattern: '.', includeIgnored: true })).toBe('f:1:open\nsub/f:1:open');
    expect(await use('glob', { pattern: '**' })).toBe('f\nsub/f');
    for (const pattern of ['../*', 'out/*', `${root}/*`, '.ssh/*']) {
      expect(await refusal('glob', { pattern })).toContain('Access denied');
    }
    expect(await refusal('read_file', { path: 'loop' })).toContain('loop of symlinks');
  });

  test('a folder whose name differs only in case is another folder, where the file system says so', async () => {
    const { call, root } = neighbourhood();
    const isSameFolder = existsSync(join(root, 'WORK'));
    expect((await call('write_file', { ...write, path: '../WORK/f' })).isError).toBe(!isSameFolder);
  });

  test('credential stores are, at any depth and in any case, even when granted', async () => {
    const stores = ['.ssh/id', 'a/.AWS/credentials', 'a/.netrc', '.Docker/Config.json', 'b/.ſſh/id', '.npmrc'];
    const dir = plant(tempFolder(), { ...Object.fromEntries(stores.map((path) => [path, 'SECRET'])), 'a/.sshx': 'ok' });
    symlinkSync('.ssh/id', join(dir, 'alias'));
    const agent = agentWith({ actionDir: dir, access: Access.full().trust(join(dir, '.ssh'), 'write') });
    for (const path of [...stores, 'alias', '.gnupg/new']) await expectDenied(agent, path, 'credential store');
    expect(await agent.use('list_dir')).toBe('.Docker/\na/\nalias@\nb/');
    expect(await agent.use('glob', { pattern: '**', includeIgnored: true })).toBe('a/.sshx');
    expect(await agent.use('grep', { pattern: '.', includeIgnored: true })).toBe('a/.sshx:1:ok');
    expect(await agent.use('grep', { pattern: '.', glob: '.npmrc' })).toContain('No matches');
  });

  test("the workspace is, even inside actionDir, and so is another runtime's", async () => {
    const files = { 'state/note': 'SECRET', 'state-2/f': 'ok', 'old/rookery.db': 'SECRET', 'old/rookery.lock': '' };
    const agent = agentWith({ actionDir: plant(home, files) });
    expect(readdirSync(join(home, 'state'))).toEqual(expect.arrayContaining(['rookery.db', 'rookery.lock']));
    for (const path of ['state', 'state/note', 'state/new', 'old/rookery.db']) {
      await expectDenied(agent, path, 'workspace');
    }
    expect(await agent.use('list_dir')).toBe('state-2/');
    expect(await agent.use('glob', { pattern: '**', includeIgnored: true })).toBe('state-2/f');
    expect(await agent.use('grep', { pattern: '.', includeIgnored: true })).toBe('state-2/f:1:ok');
  });

  test('any path reads what the system would if that is in reach, and touches nothing that is not', async () => {
    const { call, root } = neighbourhood();
    const names = ['..', '..', '.', '', 'work', 'work-2', 'sub', 'up', 'out', 'keys', '.ssh', 'dangling', 'gone'];
    const paths = fc
      .tuple(fc.constantFrom('./', `${root}/`), fc.array(fc.constantFrom(...names), { maxLength: 4 }))
      .map(([start, folders]) => start + [...folders, 'f'].join('/'));
    const seen = new Set();
    await fc.assert(
      fc.property(paths, async (path) => {
        const full = path.startsWith('/') ? path : `${root}/work/${path}`;
        const truth = existsSync(full) ? readFileSync(full, 'utf8') : 'missing';
        seen.add(truth);
        const { output } = await call('read_file', { path });
        expect(output).not.toContain('SECRET');
        if (truth === 'open' && !/keys|\.ssh/.test(path)) expect(output).toBe('open');
        const edit = await call('edit_file', { ...INPUTS.edit_file, path });
        expect(edit.isError).toBe(true);
      }),
      runs(100),
    );
    expect([...seen].sort()).toEqual(['SECRET', 'missing', 'open']);
  });
});
