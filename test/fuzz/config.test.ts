// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how the file names a variable
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { loadConfig } from 'rookery/config';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { awkwardText, between, damaged, forAll, oneOf, refusalOf, SLIP } from '../support/fuzz.js';
import { tempFolder } from '../support/process.js';

const SECRET = 'made-up-secret-4711';

/** No runtime is started, so nothing that the file names is called. */
const FLEET = {
  provider: 'main',
  providers: {
    main: { baseUrl: 'http://127.0.0.1:1/v1', model: 'm', apiKey: SECRET, headers: { a: 'b' }, fallbacks: ['spare'] },
    spare: { baseUrl: 'http://127.0.0.1:1/v1', model: 'n' },
  },
  mcp: { docs: { command: 'none', args: ['a'], env: { KEY: SECRET } } },
  agents: {
    a: {
      systemPrompt: 'Hi',
      access: { tier: 'supervised', trust: ['.', { path: '.', mode: 'write' }] },
      mcp: ['docs'],
      maxSteps: 3,
      subagents: [{ id: 's', description: 'd' }],
    },
  },
  templates: { clerk: { provider: 'spare', disallowTools: ['x*'] } },
  cron: { jobs: { daily: { agent: 'a', message: 'Hi', schedule: '0 9 * * *' } } },
};

function loader() {
  const file = join(tempFolder(), 'rookery.yaml');
  return (text) => {
    writeFileSync(file, text);
    return loadConfig(file);
  };
}

test('a damaged file loads, or is refused with a line of it and none of its secrets', async () => {
  const load = loader();
  const whole = stringify(FLEET);
  await load(whole);
  const mistyped = fc
    .tuple(between(0, whole.length), between(0, 3), oneOf('', ...':-[]{}"\'&*!|>#?\t\n ', '${', '<<: ', '---\n'))
    .map(([at, count, typed]) => whole.slice(0, at) + typed + whole.slice(at + count));
  await forAll(
    300,
    fc.oneof(
      damaged(FLEET).map((fleet) => stringify(fleet)),
      mistyped,
    ),
    async (text) => {
      const refusal = await refusalOf(() => load(text));
      if (!refusal) return;
      expect(refusal.code, refusal.message).toMatch(/^INVALID_(OPTION|ID)$/);
      expect(Number(/, line (\d+): /.exec(refusal.message)?.[1]), refusal.message).toBeLessThanOrEqual(
        text.split('\n').length,
      );
      expect(refusal.message).not.toMatch(SLIP);
      if (text.includes(`: ${SECRET}`)) expect(refusal.message).not.toContain(SECRET);
    },
  );
});

test('a variable arrives as it is, whatever YAML or variables it holds', async () => {
  const load = loader();
  onTestFinished(() => void vi.unstubAllEnvs());
  const values = fc
    .tuple(awkwardText, oneOf('', '${HOME}', '$&', '\nmodel: other'))
    .map((parts) => `x${parts.join('').replaceAll('\0', '')}`);
  await forAll(100, values, async (value) => {
    vi.stubEnv('MODEL', value);
    const { provider } = await load(
      'providers: { main: { baseUrl: "http://127.0.0.1:1", model: "<${MODEL}$${MODEL}>" } }',
    );
    expect(provider.model).toBe(`<${value}\${MODEL}>`);
  });
});
