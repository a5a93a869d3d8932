// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how the file names a variable
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { Runtime } from 'rookery';
import { loadConfig } from 'rookery/config';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { calling, failure } from '../support/fleet.js';
import { appFolder, runNode } from '../support/process.js';

const PROVIDER = 'providers: { main: { baseUrl: "${URL}", model: m } }';

const WEATHER = `import { operation, tool } from 'rookery';
export default ({ sky }) => ({
  name: 'weather',
  tools: [tool({ name: 'forecast', description: 'Forecasts.', input: {}, effect: 'read', execute: () => sky })],
  operations: [operation({ name: 'sky.get', description: 'The sky.', effect: 'read', input: {}, output: {}, handle: () => ({ sky }) })],
});`;

async function project(files, script = ['ok']) {
  const mock = await startMock({ script });
  vi.stubEnv('URL', mock.baseUrl);
  onTestFinished(() => mock.close().finally(vi.unstubAllEnvs));
  const folder = appFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), [text].flat().join('\n'));
  }
  const file = join(folder, 'rookery.yaml');
  const start = async () => {
    const runtime = await Runtime.start(await loadConfig(file));
    onTestFinished(() => runtime.close());
    return runtime;
  };
  return { mock, folder, file, start };
}

test('agents get their access, folders, skills, MCP servers, modules and delegates', async () => {
  const { mock, folder, start } = await project({
    'weather.js': WEATHER,
    'work/a.txt': '',
    'skills/greet/SKILL.md': ['---', 'name: greet', 'description: Greets.', '---', 'Say hello.'],
    'rookery.yaml': [
      PROVIDER,
      'workspace: data',
      'maxActiveTurns: ${TURNS}',
      'modules: { ./weather.js: { sky: grey } }',
      'mcp:',
      `  files: { command: "${process.execPath}", args: ["${process.cwd()}/node_modules/.bin/mcp-server-filesystem", work] }`,
      'agents:',
      '  plain:',
      '  clerk:',
      '    systemPrompt: Costs $${PRICE}.',
      '    access: { tier: supervised, trust: [docs, { path: out, mode: write }], approvalTimeoutMs: 5000 }',
      '    actionDir: work',
      '    skillsDir: skills',
      '    mcp: [files]',
      '    tools: [forecast]',
      '    memory: true',
      '    subagents: [{ id: reader, access: readonly, provider: main }]',
    ],
  });
  vi.stubEnv('TURNS', '3');
  const runtime = await start();
  const clerk = runtime.getAgent('clerk');
  expect([clerk.actionDir, clerk.workspaceDir]).toEqual([join(folder, 'work'), join(folder, 'data')]);
  expect(clerk.access).toMatchObject({
    tier: 'supervised',
    approvalTimeoutMs: 5000,
    grants: [
      { path: join(folder, 'docs'), mode: 'read' },
      { path: join(folder, 'out'), mode: 'write' },
    ],
  });
  await clerk.run('Hi');
  await runtime.getAgent('plain').run('Hi');
  const [equipped, plain] = mock.requests.map(({ body }) => body);
  expect(equipped.messages[0].content).toMatch(/^Costs \$\{PRICE\}\.[\s\S]*greet/);
  expect(equipped.tools.map((tool) => tool.function.name)).toEqual(
    expect.arrayContaining(['forecast', 'write_file', 'files__list_directory', 'read_skill', 'remember', 'delegate']),
  );
  expect([plain.tools, plain.messages.length]).toEqual([undefined, 1]);
});

test('lists, Windows line ends and a byte-order mark give the same fleet', async () => {
  const lines = [
    `\ufeff${PROVIDER}`,
    'agents:',
    '  - id: a',
    '    model:',
    '  - b',
    'modules:',
    '  - use: weather.js',
    '    sky: blue',
  ];
  const runtime = await (await project({ 'weather.js': WEATHER, 'rookery.yaml': lines.join('\r\n') })).start();
  expect([...runtime.agents()].map(({ id }) => id)).toEqual(['a', 'b']);
  expect(runtime.operations.has('sky.get')).toBe(true);
});

test(`a package's tools and operations reach the command line`, async () => {
  const { file } = await project(
    {
      'node_modules/weather/package.json': JSON.stringify({ type: 'module', exports: { import: './main.js' } }),
      'node_modules/weather/main.js': WEATHER,
      'rookery.yaml': [PROVIDER, 'modules: { weather: { sky: "${SKY}" } }', 'agents: { a: { tools: [forecast] } }'],
    },
    calling({ name: 'forecast' }),
  );
  const rookery = (...args) =>
    runNode(['dist/cli.js', ...args], { env: { URL: process.env.URL, SKY: 'red', ROOKERY_CONFIG: file } });
  expect((await rookery('run', 'Sky?', '--agent', 'a')).stdout).toBe('red\n');
  expect((await rookery('call', 'sky.get', '--json')).stdout).toBe('{"sky":"red"}\n');
});

test('values are read as they were meant', async () => {
  const { mock, start } = await project({
    'rookery.yaml': [
      PROVIDER,
      'maxActiveTurns: "4"',
      'x-shared: &shared',
      '  systemPrompt: ${GREETING:-Be kind.}',
      'agents:',
      '  a:',
      '    <<: *shared',
      '    model: 4.10',
      '  b:',
      '    systemPrompt: $$HOME',
      '    actionDir: .',
      '    allowTools:',
      '    # - read_file',
    ],
  });
  const runtime = await start();
  expect(runtime.getAgent('a').describe()).toMatchObject({ systemPrompt: 'Be kind.', model: '4.10' });
  expect(runtime.getAgent('b').describe().systemPrompt).toBe('$HOME');
  await runtime.getAgent('b').run('Hi');
  expect(mock.requests[0].body.tools).toBeUndefined();
});

test(`a module's store takes the place of the default workspace`, async () => {
  const { file, folder } = await project({
    'store.js': `import { MemoryStore } from 'rookery/testing'; export default { name: 'own', store: () => new MemoryStore() };`,
    'rookery.yaml': [PROVIDER, 'modules: [./store.js]'],
  });
  const env = { URL: process.env.URL, ROOKERY_CONFIG: file };
  expect((await runNode(['dist/cli.js', 'turn', 'run', 'default', 'Hi'], { env })).stdout).toBe('ok\n');
  expect(existsSync(join(folder, '.rookery'))).toBe(false);
  const { stderr } = await runNode(['dist/cli.js', 'integration', 'toolkits'], { env });
  expect(stderr).toMatch(/BACKEND_UNAVAILABLE.*rookery\.yaml/);
});

const AGENT = ['agents:', '  a:', '    systemPrompt: Hi'];

test.each([
  [['agnets: {}'], "line 2: unknown option 'agnets'. Did you mean 'agents'?"],
  [[...AGENT, '    acess: full'], "line 5: unknown option 'acess'. Did you mean 'access'?"],
  [[...AGENT, '    access: ful'], "line 5: 'access' must be 'readonly' or 'supervised' or 'full'"],
  [
    [...AGENT, '    access:', '      tier: full', '      trsut: []'],
    "line 7: unknown option 'trsut'. Did you mean 'trust'?",
  ],
  [[...AGENT, '    budget:', '      maxToken: 1'], "line 6: unknown option 'maxToken'. Did you mean 'maxTokens'?"],
  [[...AGENT, '    provider: mian'], "line 5: there is no provider 'mian'. Did you mean 'main'?"],
  [
    ['mcp: { files: { command: x } }', ...AGENT, '    mcp:', '      - flies'],
    "line 7: there is no MCP server 'flies'. Did you mean 'files'?",
  ],
  [[...AGENT, '    tools: [forecast]'], "line 5: there is no tool 'forecast'."],
  [[...AGENT, '    disallowTools: [shel]'], "line 5: there is no tool 'shel'. Did you mean 'shell'?"],
  [
    [...AGENT, '    subagents:', '      - id: b', '        modle: x'],
    "line 7: unknown option 'modle'. Did you mean 'model'?",
  ],
  [[...AGENT, '    search: true'], 'line 5: '],
  [[...AGENT, '    model: ${MISSING}'], 'line 5: the environment variable MISSING is not set'],
  [[...AGENT, '    model: $MODEL'], 'line 5: a variable needs braces'],
  [[...AGENT, '    model: ${env:MODEL}'], 'line 5: a variable is ${NAME} or'],
  [[...AGENT, '    model: ${{ secrets.MODEL }}'], 'line 5: a variable is ${NAME} or'],
  [[...AGENT, '    model: !env MODEL'], 'line 5: this is not valid YAML (tag resolve failed). A variable is'],
  [['agents: { a: { model: ${MODEL} } }'], 'line 2: this is not valid YAML (unexpected token). Inside { }'],
  [['agents:', '  Big Name:'], "line 3: An agent's id is"],
  [['agents:', '  - systemPrompt: Hi'], "line 3: each item of 'agents' needs its 'id'"],
  [['agents: [a, a]'], "line 2: 'agents' has 'a' twice"],
  [['mcp:', '  files:', '    comand: x'], "line 4: unknown option 'comand'. Did you mean 'command'?"],
  [['templates:', '  t:', '    budget: { maxCostUsd: 1 }'], "line 3: 't' makes no agent."],
  [['workers: many'], "line 2: 'workers' must be"],
  [['workspace: a', 'store: postgres://h/db'], 'line 3: keep either'],
  [['modules:', '  - ./missing.js'], "line 3: module './missing.js' did not load"],
  [['cron:', '  jobs:', '    tick:', '      agent: a', '      message: Hi', '      schedule: 61 * * * *'], 'line 7: '],
])('mistake %# is reported with its line', async (lines, problem) => {
  const { start } = await project({ 'rookery.yaml': [PROVIDER, ...lines] });
  expect((await failure(start())).message).toContain(`rookery.yaml, ${problem}`);
});

test(`the published schema takes the manual's examples, and refuses mistakes`, () => {
  const validator = new Validator(JSON.parse(readFileSync('dist/config.schema.json', 'utf8')), { defaultDraft: '7' });
  const pages = ['configuration', 'server', 'modules', 'cron', 'channels', 'memory', 'search', 'managed'];
  const examples = pages.flatMap((page) => [
    ...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/```yaml\n(.*?)```/gs),
  ]);
  expect(examples.length).toBeGreaterThan(5);
  // One example is SearXNG's own file.
  const own = examples.filter(([, text]) => !text.includes('formats:'));
  for (const [, text] of own) expect(validator.validate(parse(text)).errors, text).toEqual([]);
  for (const text of [
    'agnets: {}',
    'agents: { a: { access: ful } }',
    'server: { port: many }',
    'providers: { a: { model: m } }',
  ]) {
    expect(validator.validate(parse(text)).valid, text).toBe(false);
  }
});
