interface Plan {
  /** It checks a claim about Rookery alone. */
  rookeryOnly?: true;
  /** How many fresh processes run it. The median is reported. */
  repeats?: number;
  /** For one that needs longer than the rest. */
  timeoutMs?: number;
}

const PLANS = {
  throughput: {},
  paced: { repeats: 3 },
  'mid-turn': {},
  'after-turn': {},
  'cold-start': { repeats: 9 },
  openhuman: {},
  million: { rookeryOnly: true },
  crowd: { rookeryOnly: true, timeoutMs: 900_000 },
  soak: { rookeryOnly: true, timeoutMs: 3_600_000 },
  idle: { rookeryOnly: true },
  'rate-limit': { rookeryOnly: true },
  'tool-calls': { rookeryOnly: true },
  messages: { rookeryOnly: true },
  cron: { rookeryOnly: true },
  equipped: { rookeryOnly: true },
  server: { rookeryOnly: true, timeoutMs: 600_000 },
  wide: { rookeryOnly: true, timeoutMs: 1_800_000 },
  imports: { rookeryOnly: true },
  help: { rookeryOnly: true },
  load: { rookeryOnly: true },
  batch: { rookeryOnly: true, timeoutMs: 3_600_000 },
  recall: { rookeryOnly: true, timeoutMs: 3_600_000 },
  cluster: { rookeryOnly: true, timeoutMs: 600_000 },
  micro: { rookeryOnly: true },
} satisfies Record<string, Plan>;

export type ScenarioName = keyof typeof PLANS;

/** Each has a file of its name in this folder. */
export const SCENARIOS: Record<ScenarioName, Plan> = PLANS;
