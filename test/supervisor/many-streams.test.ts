import { expect, test } from 'vitest';
import { collect, simpleTool, startFleet, textOf } from '../support/fleet.js';

const pieces = (word) => Array.from({ length: 40 }, (_, at) => `${word}${at} `);

test('hundreds of trickling streams each get all of their own text, in order with their other events', async () => {
  const script = ({ lastUserText, toolResults }) =>
    toolResults.length === 0
      ? { reasoning: pieces('think'), text: pieces('before'), toolCalls: [{ name: 'look' }], chunkDelayMs: 2 }
      : { text: pieces(lastUserText), chunkDelayMs: 5 };
  const { runtime } = await startFleet({ script, workers: 1, mock: { record: false } });
  const agent = runtime.agent({ id: 'a', tools: [simpleTool('look', () => 'seen')] });
  const turns = await Promise.all(Array.from({ length: 300 }, (_, at) => collect(agent.turn(`t${at}-`))));

  turns.forEach((events, at) => {
    const types = events.map(({ type }) => type).filter((type, index, all) => type !== all[index - 1]);
    expect(types).toEqual(['reasoning', 'text', 'tool-call', 'tool-result', 'text', 'done']);
    expect(textOf(events)).toBe([...pieces('before'), ...pieces(`t${at}-`)].join(''));
  });
});
