import { resolve } from 'node:path';
import { Access } from '../access/access.js';
import { RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { invalidOption, is, optionChecker, type Rules, rule } from '../protocol/options.js';
import type { Provider } from './providers/provider.js';
import { isProvider } from './providers/provider-options.js';
import { isTool, type Tool } from './tools/tool.js';
import { Toolbox } from './tools/toolbox.js';
import { type Budget, checkPriced, copyBudget, isBudget } from './traffic/budget.js';

/** What `agent.update` can change. */
export interface AgentSettings {
  systemPrompt?: string | undefined;
  /** Default: the runtime's. */
  provider?: Provider | undefined;
  /** Default: the provider's. */
  model?: string | undefined;
  /** Default: `Access.readonly()`. */
  access?: Access | undefined;
  /** The folder that the agent works in. Rookery never deletes it. */
  actionDir?: string | undefined;
  tools?: readonly Tool[] | undefined;
  /** How many of its sessions may run a turn at once. Default: no limit. 1 makes a classic actor. */
  concurrency?: number | undefined;
  /** How many messages may wait. Default: 100,000. */
  mailboxSize?: number | undefined;
  /** How many bytes may wait. Default: 256 MiB. */
  mailboxBytes?: number | undefined;
  /** Model calls in one turn. Default: 50. */
  maxSteps?: number | undefined;
  /** How many times in a row one call may run with no progress. Default: 4. */
  maxRepeats?: number | undefined;
  /** For all its turns together, from when it is first set until the agent is removed. */
  budget?: Budget | undefined;
}

export interface AgentOptions extends AgentSettings {
  /** `^[a-z0-9][a-z0-9_-]{0,63}$` */
  id: string;
}

/** Immutable, and shared by agents that were given the same. */
export interface Settings {
  readonly systemPrompt: string | undefined;
  readonly provider: Provider;
  readonly model: string | undefined;
  readonly access: Access;
  readonly actionDir: string | undefined;
  readonly tools: Toolbox;
  readonly concurrency: number;
  readonly mailboxSize: number;
  readonly mailboxBytes: number;
  readonly maxSteps: number;
  readonly maxRepeats: number;
  readonly budget: Budget | undefined;
}

export const SETTINGS_RULES: Rules<AgentSettings> = {
  systemPrompt: is.string,
  provider: isProvider,
  model: is.text,
  access: rule('made by Access.readonly() or Access.full()', (access) => access instanceof Access),
  actionDir: is.text,
  tools: is.arrayOf(isTool),
  concurrency: is.limit,
  mailboxSize: is.limit,
  mailboxBytes: is.limit,
  maxSteps: is.integer(1),
  maxRepeats: is.limit,
  budget: isBudget,
};

export const checkAgentOptions = optionChecker<AgentOptions>('The agent', { id: is.anything, ...SETTINGS_RULES });
const checkChanges = optionChecker<AgentSettings>('agent.update', SETTINGS_RULES);

/** Turns options into settings, with the runtime's defaults. */
export class SettingsMaker {
  readonly #runtime: Pick<AgentSettings, 'provider' | 'budget'>;
  /** Fleets are made in loops, so the last settings are the ones worth comparing with. */
  #last: Settings | undefined;

  constructor(runtime: Pick<AgentSettings, 'provider' | 'budget'>) {
    this.#runtime = runtime;
  }

  /** The options have been checked one by one. This checks them together. */
  make(options: AgentSettings): Settings {
    const provider = options.provider ?? this.#runtime.provider;
    if (!provider) throw invalidOption('The agent', `it has no model. Give it, or the runtime, a 'provider'.`);
    const settings: Settings = {
      systemPrompt: options.systemPrompt || undefined,
      provider,
      model: options.model,
      access: options.access ?? Access.readonly(),
      actionDir: options.actionDir && resolve(options.actionDir),
      tools: Toolbox.of(options.tools ?? []),
      concurrency: options.concurrency ?? Infinity,
      mailboxSize: options.mailboxSize ?? 100_000,
      mailboxBytes: options.mailboxBytes ?? 256 * 2 ** 20,
      maxSteps: options.maxSteps ?? 50,
      maxRepeats: options.maxRepeats ?? 4,
      budget: options.budget && copyBudget(options.budget),
    };
    if (this.#last && areEqual(this.#last, settings)) return this.#last;
    checkTogether(settings);
    for (const { budget } of [settings, this.#runtime]) checkPriced('The agent', budget, provider);
    this.#last = settings;
    return settings;
  }

  /** A setting changed to `undefined` goes back to its default. */
  change(settings: Settings, changes: AgentSettings): Settings {
    checkChanges(changes);
    return this.make({ ...settings, tools: settings.tools.list, ...changes });
  }
}

function areEqual(a: Settings, b: Settings): boolean {
  for (const name in a) if (a[name as keyof Settings] !== b[name as keyof Settings]) return false;
  return true;
}

function checkTogether({ systemPrompt = '', access, tools }: Settings): void {
  if (systemPrompt.length > LIMITS.systemPromptSize) {
    const limit = inMiB(LIMITS.systemPromptSize);
    throw new RookeryError(
      'TOO_LARGE',
      `The system prompt is ${inMiB(systemPrompt.length)}, and the limit is ${limit}.`,
    );
  }
  if (access.tier === 'readonly' && tools.firstWriter) {
    throw invalidOption(
      'The agent',
      `tool '${tools.firstWriter.name}' has effect 'write', and the agent's access is readonly. Give it Access.full(), or leave the tool out.`,
    );
  }
}
