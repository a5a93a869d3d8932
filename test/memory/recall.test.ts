import * as fc from 'fast-check';
import { memoryEngineContract } from 'rookery/testing';
import { describe, expect, test } from 'vitest';
import { runs } from '../support/fuzz.js';
import { numbered, startMemory, WORKSPACES } from './support.js';

const ANSWERS = {
  'The user is allergic to peanuts': ['What is the user allergic to?', 'peanut', 'PEANUTS!'],
  "Dana's favourite city is Lisbon": ['Which cities does Dana like?'],
  'The meeting was moved to the Café Zürich': ['cafe zurich', 'When are we meeting?', 'Cafe\u0301'],
  'Lukasz lives on the Hauptstrasse': ['Łukasz', 'Hauptstraße'],
  'Los niños tienen dos gatos': ['¿Tiene un gato?', 'nino'],
  'Order A-1043 goes to sam@example.com': ['a-1043', 'sam@example.com'],
  我的猫喜欢吃三文鱼: ['猫', '三文鱼', '我的猫喜欢什么？'],
  我们下周去北京开会: ['什么时候去北京？'],
  田中さんは東京でラーメンを食べました: ['ラーメン', 'ﾗｰﾒﾝ', '田中さんは何を食べた？'],
  新しいiPhoneを買った: ['iphone'],
  ฉันชอบกินข้าวผัดมาก: ['ข้าวผัด', 'ฉันชอบกินอะไร'],
  พรุ่งนี้จะไปเชียงใหม่: ['เชียงใหม่'],
  '고양이는 생선을 좋아한다': ['고양이'],
  'मुझे हिन्दी किताब पसंद है': ['किताब'],
  'Saw The Who': ['the who'],
};

describe.each(WORKSPACES)('on %s', (_name, makeWorkspace) => {
  const start = () => startMemory({ workspace: makeWorkspace() });

  for (const { name, run } of memoryEngineContract(async () => (await start()).memories.engines.memory.embedded)) {
    test(name, run);
  }

  test('questions, word forms, accents and scripts without spaces find their memory first', async () => {
    const { keep, recalled } = await start();
    await keep('ann', Object.keys(ANSWERS));
    for (const [text, queries] of Object.entries(ANSWERS)) {
      for (const query of queries) expect([query, await recalled('ann', query, 1)]).toEqual([query, [text]]);
    }
    expect(await recalled('ann', 'What is the weather?')).toEqual([]);
  });

  test('an old memory is found by words that are each common', async () => {
    const { keep, recalled } = await start();
    await keep('ann', ['Alice has her birthday in spring', 'Zed owes a report']);
    await keep(
      'ann',
      numbered(300, (index) => `Alice wrote report ${index}`),
    );
    await keep(
      'ann',
      numbered(300, (index) => `Birthday of customer ${index}`),
    );
    await keep(
      'ann',
      numbered(50, (index) => `Zed called ${index}`),
    );
    await keep('ann', ['Never tell lies']);
    expect(await recalled('ann', "Tell me when Alice's birthday is", 2)).toContain('Alice has her birthday in spring');
    expect(await recalled('ann', 'Zed report', 1)).toEqual(['Zed owes a report']);
  });

  test('an old memory is found by three words, of which every two are common together', async () => {
    const { keep, recalled } = await start();
    await keep('ann', ['red fast car']);
    for (const pair of ['red fast', 'red car', 'fast car'])
      await keep(
        'ann',
        numbered(100, (index) => `${pair} ${index}`),
      );
    expect(await recalled('ann', 'red fast car', 1)).toEqual(['red fast car']);
  });

  test('a new memory with all of the words does not hide an old one', async () => {
    const { keep, recalled } = await start();
    await keep('ann', ['old red fast car']);
    for (const pair of ['red fast', 'red car', 'fast car'])
      await keep(
        'ann',
        numbered(100, (index) => `${pair} ${index}`),
      );
    await keep('ann', ['new red fast car']);
    expect(await recalled('ann', 'red fast car', 2)).toEqual(['new red fast car', 'old red fast car']);
  });

  test('a word is found deep in long text without spaces, and the shorter memory comes first', async () => {
    const { keep, recalled } = await start();
    const filler = (length) => numbered(length, (index) => String.fromCodePoint(0x5000 + (index % 50))).join('');
    const texts = [`${filler(20)}𠮷野家`, `${filler(7000)}𠮷野家${filler(900)}`, `野${filler(7900)}家`];
    await keep('ann', [...texts, filler(8000)]);
    expect(await recalled('ann', '𠮷野家')).toEqual(texts);
  });

  test('any text with a word in it finds itself, and no query fails', async () => {
    const { keep, recalled } = await start();
    let agents = 0;
    const noise = fc.string({
      unit: fc.oneof(fc.constantFrom(...'"*()^:- \0\ud800'), fc.string({ unit: 'binary', maxLength: 1 })),
    });
    const check = fc.property(noise, noise, async (before, after) => {
      const agent = `agent-${agents++}`;
      const text = `${before} word ${after}`;
      const [kept] = await keep(agent, [text]);
      expect(await recalled(agent, text)).toEqual([kept.text]);
    });
    await fc.assert(check, runs(60));
  });
});

test('the contract fails an engine that searches every namespace', async () => {
  const { embedded } = (await startMemory()).memories.engines.memory;
  const leaky = { ...embedded, recall: (_names, ...rest) => embedded.recall(['agent:ann', 'agent:bob'], ...rest) };
  const check = memoryEngineContract(() => leaky).find(({ name }) => name.includes('and no other'));
  await expect(check.run()).rejects.toThrow(/walnut two/);
});
