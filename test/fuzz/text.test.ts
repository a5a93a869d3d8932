import * as fc from 'fast-check';
import { startMock } from 'rookery/testing';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { startMemory } from '../memory/support.js';
import { folderOf, listed, startAgent } from '../skills/support.js';
import { anyCharacter, awkwardText, cut, forAll, madeOf, oneOf, pieceSizes, samples } from '../support/fuzz.js';
import { runNode } from '../support/process.js';

test('a memory is found by any of its words, in any case and Unicode form, and by no other word', async () => {
  const { keep, recalled } = await startMemory({ workers: 1 });
  const word = fc.oneof(madeOf([...'bkzéñößå'], 6, 3), madeOf([...'бйёжσάς'], 6, 3), madeOf([...'東京がカ한국'], 4, 2));
  const gap = oneOf(' ', '\n', ', ', '-', '"', '。', '\u200b', '/');
  const rewritten = oneOf(
    (text) => text.toUpperCase(),
    (text) => text.normalize('NFD'),
    (text) => `"${text}*"?`,
  );
  let agents = 0;
  await forAll(100, fc.array(word, { minLength: 1 }), gap, fc.nat(), rewritten, async (words, joint, at, rewrite) => {
    const agent = `agent-${agents++}`;
    const [{ text }] = await keep(agent, [words.join(joint), 'quit 大阪 дом']);
    expect(await recalled(agent, rewrite(words[at % words.length]))).toEqual([text]);
  });
});

test("a skill's description is read as it was meant, in any style of YAML or as bare prose", async () => {
  const text = awkwardText.map((each) => `x${each}x`);
  const style = oneOf('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE', 'BLOCK_FOLDED', 'BLOCK_LITERAL');
  const asYaml = fc
    .tuple(text, style)
    .map(([description, defaultStringType]) => [
      description,
      stringify({ description }, { defaultStringType, defaultKeyType: 'PLAIN' }),
    ]);
  const prose = madeOf([...'a:#[]{}*&!|>%@`,?- ', ': ', ' #', '\n  b'], 6).map((each) =>
    `${each} ends here`.replace('\n', ' and\n'),
  );
  // These open a block or a comment.
  const IS_YAML = /^ *([|>]|#.*\n)/;
  const cases = await samples(
    150,
    fc.oneof(
      asYaml,
      prose.filter((each) => !IS_YAML.test(each)).map((each) => [each, `description: ${each}\n`]),
    ),
  );
  const { runtime } = await startAgent({}, { workers: 1 });
  const oneLine = (each) => each.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  for (const [at, some] of cut(cases, [30]).entries()) {
    const files = some.map(([, field], n) => [`s${100 + n}/SKILL.md`, `---\n${field}---\nBody.`]);
    const skills = await listed(runtime.agent({ id: `b${at}`, skillsDir: folderOf(Object.fromEntries(files)) }));
    expect(skills.map(({ description }) => description)).toEqual(some.map(([meant]) => oneLine(meant)));
  }
});

test('a reply reaches the terminal with its controls shown as escapes, and all else as it is', async () => {
  const CONTROLS = ['\x1b[2J', '\x1b]52;c;eA==\x07', '\x9b', '\x08', '\x7f', '\0', '\u202e', '\u2066', '\r'];
  const parts = await samples(300, madeOf([...CONTROLS, ...'\n\tab', anyCharacter]));
  const text = `${parts.join('')}\n`;
  const [sizes] = await samples(1, pieceSizes(9));
  const chunks = cut([...text], sizes).map((characters) => characters.join(''));
  await using mock = await startMock({ script: [{ text: chunks }] });
  const { stdout } = await runNode(['dist/cli.js', 'run', 'hi', '--base-url', mock.baseUrl, '--model', 'm']);
  expect(stdout).not.toMatch(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/u);
  const unescaped = stdout.replace(/\\u([\da-f]{4})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
  expect(unescaped).toBe(text.replaceAll('\r', ''));
});
