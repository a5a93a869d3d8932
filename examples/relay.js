// Ten thousand agents stand in a ring. Each of a thousand messages is passed along it until it reaches the hop limit.
import { Runtime } from 'rookery';
import { startMock } from 'rookery/testing';

const AGENTS = 10_000;
const HOPS = 9;

// This stand-in model passes each message to the one peer that its prompt names.
const mock = await startMock({
  record: false,
  script({ body, lastUserText, toolResults }) {
    if (toolResults.length > 0) return 'Passed on.';
    const agent = /message: ([\w-]+)/.exec(String(body.messages?.[0]?.content))?.[1];
    return { toolCalls: [{ name: 'tell_agent', input: { agent, message: lastUserText } }] };
  },
});

const runtime = await Runtime.start({ provider: mock.provider(), maxHops: HOPS });
const agents = Array.from({ length: AGENTS }, (_, n) =>
  runtime.agent({ id: `rook-${n}`, systemPrompt: 'Pass each message on.', peers: [`rook-${(n + 1) % AGENTS}`] }),
);

const heard = new Set();
runtime.events.on('turn-ended', ({ agentId, status }) => status === 'ok' && heard.add(agentId));
for (let n = 0; n < AGENTS; n += HOPS + 1) agents[n]?.tell(`News from rook-${n}.`);
await runtime.idle();
console.log(`${heard.size} of ${AGENTS} agents heard the news, in ${runtime.stats().completedTurns} turns.`);

await runtime.close();
await mock.close();
