import type { ScenarioName } from '../scenarios/index.ts';

export interface Target {
  text: string;
  /** `ratio` is Rookery's figure over the best peer's. */
  of: 'ratio' | 'value';
  isMet(value: number): boolean;
}

export interface Figure {
  scenario: ScenarioName;
  label: string;
  higherIsBetter?: true;
  target?: Target;
}

const ratioAtMost = (limit: number, text = `${limit}`): Target => ({
  text: `at most ${text}`,
  of: 'ratio',
  isMet: (ratio) => ratio <= limit,
});
const atMost = (limit: number): Target => ({ ...ratioAtMost(limit), of: 'value' });
const atLeast = (limit: number): Target => ({
  text: `at least ${limit}`,
  of: 'value',
  isMet: (value) => value >= limit,
});

const TABLE = {
  cpuMsPerTurn: { scenario: 'throughput', label: 'CPU ms a turn, 64 at once', target: ratioAtMost(1 / 4, '1/4') },
  turnsPerSecond: {
    scenario: 'throughput',
    label: 'Turns a second',
    higherIsBetter: true,
    target: { text: 'at least 5', of: 'ratio', isMet: (ratio) => ratio >= 5 },
  },
  loopDelayMs: { scenario: 'throughput', label: 'Host event-loop delay, p99 ms', target: ratioAtMost(1 / 10, '1/10') },
  midTurnKiB: {
    scenario: 'mid-turn',
    label: 'KiB an agent mid-turn, 10,000 at once',
    target: ratioAtMost(1 / 2, '1/2'),
  },
  afterTurnKiB: {
    scenario: 'after-turn',
    label: 'KiB an agent after one turn, 20,000',
    target: ratioAtMost(1 / 2, '1/2'),
  },
  pacedCpuMsPerTurn: {
    scenario: 'paced',
    label: 'CPU ms a turn, chunks 20 ms apart, 500 at once',
    target: ratioAtMost(1 / 2, '1/2'),
  },
  coldStartMs: { scenario: 'cold-start', label: 'Process start to first reply, ms', target: ratioAtMost(1) },

  smallFleetKiB: { scenario: 'openhuman', label: '200 ms model: KiB an agent, from 50 to 500' },
  smallFleetRssMiB: { scenario: 'openhuman', label: '200 ms model: RSS MiB with 500 agents' },
  latency50Ms: { scenario: 'openhuman', label: '200 ms model: median turn ms, 50 agents' },
  latency100Ms: { scenario: 'openhuman', label: '200 ms model: median turn ms, 100 agents' },
  latency500Ms: { scenario: 'openhuman', label: '200 ms model: median turn ms, 500 agents' },

  millionMiB: { scenario: 'million', label: 'RSS MiB with a million agents', target: atMost(600) },
  millionAnswered: { scenario: 'million', label: 'Agents of that million asked, all of which answered' },
  crowdPeakMiB: {
    scenario: 'crowd',
    label: 'Peak RSS MiB: 100,000 agents used, 10,000 mid-turn',
    target: atMost(1024),
  },
  soakRssGrowth: { scenario: 'soak', label: '% more RSS late in a million turns than early', target: atMost(5) },
  soakFilesAdded: { scenario: 'soak', label: 'Open files added meanwhile', target: atMost(0) },
  soakListenersAdded: { scenario: 'soak', label: 'Listeners added meanwhile', target: atMost(0) },
  soakChildrenAdded: { scenario: 'soak', label: 'Child processes added meanwhile', target: atMost(0) },
  threadsAdded: { scenario: 'idle', label: 'Threads added by 100,000 idle agents', target: atMost(0) },
  filesAdded: { scenario: 'idle', label: 'Open files added by 100,000 idle agents', target: atMost(0) },
  idleCpuMs: { scenario: 'idle', label: 'CPU ms a second while they are idle', target: atMost(1) },
  knownLimitReached: { scenario: 'rate-limit', label: '% of a configured rate limit reached', target: atLeast(90) },
  knownLimitRefused: { scenario: 'rate-limit', label: '% of requests refused, limit configured', target: atMost(1) },
  unknownLimitReached: { scenario: 'rate-limit', label: '% of an unknown rate limit reached', target: atLeast(90) },
  unknownLimitRefused: { scenario: 'rate-limit', label: '% of requests refused, limit unknown', target: atMost(5) },
  rpcCpu: { scenario: 'server', label: `CPU a turn through /rpc, over the library's`, target: atMost(1.5) },
  rpcStreamCpu: { scenario: 'server', label: 'The same, streamed', target: atMost(1.5) },
  chatCpu: {
    scenario: 'server',
    label: `CPU a turn through /v1/chat/completions, over the library's`,
    target: atMost(1.5),
  },
  chatStreamCpu: { scenario: 'server', label: 'The same, streamed', target: atMost(1.5) },
  streamsHeld: {
    scenario: 'server',
    label: 'Streaming clients held at once, all answered in full',
    target: atLeast(5000),
  },
  streamsRssMiB: { scenario: 'server', label: 'RSS MiB while they are held' },
  helpTime: { scenario: 'help', label: `Time of rookery --help over an empty Node process's`, target: atMost(2) },
  importMs: { scenario: 'imports', label: 'ms to import rookery' },
  slowestImportMs: { scenario: 'imports', label: 'ms that the heaviest subpath adds' },
  worstGrowth: { scenario: 'wide', label: 'Worst time of ten times the input, over the small', target: atMost(12) },
  loadTtftError: { scenario: 'load', label: '% error in median first-token time, 2,000 streams', target: atMost(5) },
  batchRowsPerSecond: { scenario: 'batch', label: 'Rows a second in a batch of a million', higherIsBetter: true },
  batchSpeed: { scenario: 'batch', label: "% of the bare runtime's turns a second", target: atLeast(80) },
  batchGrowth: { scenario: 'batch', label: 'Peak RSS of a million rows over that of 100,000', target: atMost(1.25) },
  oneNodeTurns: {
    scenario: 'cluster',
    label: 'Turns a second on one node: 1 s turns, 50 at once',
    higherIsBetter: true,
  },
  twoNodesOfLinear: { scenario: 'cluster', label: '% of linear on two nodes', target: atLeast(85) },
  threeNodesOfLinear: { scenario: 'cluster', label: '% of linear on three nodes', target: atLeast(85) },
  queueClientMs: { scenario: 'cluster', label: 'CPU ms that the queue adds to a turn: client' },
  queueNodeMs: { scenario: 'cluster', label: 'CPU ms that the queue adds to a turn: node' },
  queueRedisMs: { scenario: 'cluster', label: 'CPU ms that the queue adds to a turn: Redis' },
  queuePostgresMs: { scenario: 'cluster', label: 'CPU ms that the queue adds to a turn: Postgres' },
  queueWaitingKiB: { scenario: 'cluster', label: 'KiB in Redis for a turn that waits' },
  hostReadUs: { scenario: 'tool-calls', label: 'µs to call a host read tool' },
  hostWriteUs: { scenario: 'tool-calls', label: 'µs to call a host write tool' },
  moduleUs: { scenario: 'tool-calls', label: 'µs to call a module tool' },
  mcpUs: { scenario: 'tool-calls', label: 'µs to call an MCP tool over stdio' },
  skillUs: { scenario: 'tool-calls', label: 'µs to call read_skill' },
  readFileUs: { scenario: 'tool-calls', label: 'µs to call read_file' },
  writeFileUs: { scenario: 'tool-calls', label: 'µs to call write_file' },
  grepUs: { scenario: 'tool-calls', label: 'µs to call grep' },
  webFetchUs: { scenario: 'tool-calls', label: 'µs to call web_fetch on loopback' },
  shellUs: { scenario: 'tool-calls', label: 'µs to call shell, not jailed' },
  jailedShellUs: { scenario: 'tool-calls', label: 'µs to call shell in bubblewrap' },
  messagesPerSecond: { scenario: 'messages', label: 'Messages a second between agents' },
  cronSetsPerSecond: { scenario: 'cron', label: 'Cron jobs set a second, up to 100,000', higherIsBetter: true },
  cronLoadMs: { scenario: 'cron', label: 'ms to load them after a restart' },
  cronJobBytes: { scenario: 'cron', label: 'Heap bytes a job' },
  cronRunsPerSecond: { scenario: 'cron', label: 'Runs a second when all are due at once', higherIsBetter: true },
  cronLoopDelayMs: { scenario: 'cron', label: 'Host event-loop delay meanwhile, p99 ms' },
  equippedKiB: { scenario: 'equipped', label: 'KiB an idle agent with files, skills and MCP', target: atMost(20) },
  recallGrowthMany: {
    scenario: 'recall',
    label: 'Recall in a million memories over 10,000, 1,000 an agent',
    target: atMost(3),
  },
  recallGrowthOne: {
    scenario: 'recall',
    label: 'Recall in a million memories over 10,000, one agent',
    target: atMost(3),
  },
  recallUs: { scenario: 'recall', label: 'µs to recall, for an agent with a million memories' },
  remembersPerSecond: { scenario: 'recall', label: 'Memories stored a second, 1,000 at once', higherIsBetter: true },
  registerUs: { scenario: 'micro', label: 'µs to register an agent' },
  mailboxUs: { scenario: 'micro', label: 'µs to put a turn in a mailbox' },
  parseUs: { scenario: 'micro', label: 'µs to receive and parse a chunk' },
  commitUs: { scenario: 'micro', label: 'µs to commit an exchange, 64 at once' },
} satisfies Record<string, Figure>;

export type FigureName = keyof typeof TABLE;

/** In the order of the report. */
export const FIGURES = Object.entries(TABLE) as [FigureName, Figure][];
