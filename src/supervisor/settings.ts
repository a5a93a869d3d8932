import { resolve } from 'node:path';
import { Access } from '../access/access.js';
import { RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { invalidOption } from '../protocol/options.js';
import { type AgentSettings, checkSubagent, type Reach, type SubagentOptions } from './agent-options.js';
import type { OnApproval } from './approvals/approval.js';
import type { Modules } from './modules/modules.js';
import { makeOutfit, type Outfit } from './outfit.js';
import { checkNarrows, checkSpelling } from './policy.js';
import type { Provider } from './providers/provider.js';
import { Toolbox } from './tools/toolbox.js';
import { type Budget, checkBudgetable, copyBudget } from './traffic/budget.js';

/** What a shard is sent of an agent. */
export interface Kit {
  readonly systemPrompt: string | undefined;
  readonly provider: Provider;
  readonly tools: Toolbox;
}

/** Immutable, and shared by agents that were given the same. */
export interface Settings extends Kit {
  readonly model: string | undefined;
  readonly access: Access;
  readonly actionDir: string | undefined;
  readonly outfit: Outfit | undefined;
  readonly onApproval: OnApproval | undefined;
  readonly concurrency: number;
  readonly mailboxSize: number;
  readonly mailboxBytes: number;
  readonly maxSteps: number;
  readonly maxRepeats: number;
  readonly budget: Budget | undefined;
}

const MAX_SUBAGENT_DEPTH = 3;

type RuntimeDefaults = Pick<AgentSettings, 'provider' | 'budget'> & Reach;

/** Turns options into settings, with the runtime's defaults and within its ceilings. */
export class SettingsMaker {
  readonly #runtime: RuntimeDefaults;
  readonly #modules: Modules;
  /** Fleets are made in loops, so the last settings are the ones worth comparing with. */
  #last: Settings | undefined;

  constructor(runtime: RuntimeDefaults, modules: Modules) {
    this.#runtime = runtime;
    this.#modules = modules;
  }

  /** The options have been checked one by one. This checks them together. */
  make(options: AgentSettings): Settings {
    const settings = this.#build('The agent', options, this.#runtime);
    if (this.#last && areEqual(this.#last, settings)) return this.#last;
    this.#complete('The agent', settings, 0);
    this.#last = settings;
    return settings;
  }

  /** A setting changed to `undefined` goes back to its default. */
  change(settings: Settings, changes: AgentSettings): Settings {
    return this.make({ ...optionsOf(settings), ...changes });
  }

  #build(where: string, options: AgentSettings, ceiling: Reach): Settings {
    const provider = options.provider ?? this.#runtime.provider;
    if (!provider) {
      throw new RookeryError(
        'BACKEND_UNAVAILABLE',
        `${where} has no model. Give it, or the runtime, a 'provider'; or give the runtime a 'backend' for managed inference.`,
      );
    }
    return {
      systemPrompt: options.systemPrompt || undefined,
      provider,
      model: options.model,
      access: options.access ?? Access.readonly(),
      actionDir: options.actionDir && resolve(options.actionDir),
      tools: Toolbox.of(this.#modules.findTools(where, options.tools ?? [])),
      outfit: makeOutfit(where, options, ceiling, this.#modules.prepare(options)),
      onApproval: options.onApproval,
      concurrency: options.concurrency ?? Infinity,
      mailboxSize: options.mailboxSize ?? 100_000,
      mailboxBytes: options.mailboxBytes ?? 256 * 2 ** 20,
      maxSteps: options.maxSteps ?? 50,
      maxRepeats: options.maxRepeats ?? 4,
      budget: options.budget && copyBudget(options.budget),
    };
  }

  #complete(where: string, settings: Settings, depth: number): void {
    const { systemPrompt = '', access, tools, outfit, provider } = settings;
    if (systemPrompt.length > LIMITS.systemPromptSize) {
      const limit = inMiB(LIMITS.systemPromptSize);
      throw new RookeryError(
        'TOO_LARGE',
        `The system prompt is ${inMiB(systemPrompt.length)}, and the limit is ${limit}.`,
      );
    }
    if (access.tier === 'readonly' && tools.firstWriter) {
      throw invalidOption(
        where,
        `tool '${tools.firstWriter.name}' has effect 'write', and its access is readonly. Give it Access.supervised() or Access.full(), or leave the tool out.`,
      );
    }
    for (const { budget } of [settings, this.#runtime]) checkBudgetable(where, budget, provider, settings);
    if (outfit?.filter) checkSpelling(where, outfit.filter, tools.list);
    if (outfit?.options.subagents) {
      outfit.options.subagents = outfit.options.subagents.map((given) =>
        this.#addSubagent(settings, outfit, given, depth + 1),
      );
    }
  }

  /** Gives a copy of the options, from which `change` can make the sub-agent again. */
  #addSubagent(parent: Settings, outfit: Outfit, subagent: SubagentOptions, depth: number): SubagentOptions {
    checkSubagent(subagent);
    const { id, description, ...own } = subagent;
    const where = `Sub-agent '${id}'`;
    if (depth > MAX_SUBAGENT_DEPTH) throw invalidOption(where, `sub-agents go at most ${MAX_SUBAGENT_DEPTH} deep.`);
    if (outfit.subagents.has(id)) throw invalidOption(where, 'another has the same id.');
    if (own.access) checkNarrows(where, own.access, parent.access, parent.actionDir);

    const isReadonly = own.access?.tier === 'readonly';
    const inherited: AgentSettings = {
      ...optionsOf(parent),
      toolGroups: outfit.toolGroups,
      tools: parent.tools.list.filter(({ effect }) => !isReadonly || effect === 'read'),
      model: own.provider ? undefined : parent.model,
    };
    // The parent's lists and budget still hold, through the turn that delegates.
    const ownOnly = [
      'systemPrompt',
      'peers',
      'subagents',
      'allowTools',
      'disallowTools',
      'budget',
      'concurrency',
    ] as const;
    for (const name of ownOnly) inherited[name] = undefined;
    const given = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
    const settings = this.#build(where, { ...inherited, ...given }, outfit);
    this.#complete(where, settings, depth);
    outfit.subagents.set(id, { description, settings });
    const copies = Object.entries(given).map(([name, value]) => [name, Array.isArray(value) ? [...value] : value]);
    return { ...Object.fromEntries(copies), id, description, subagents: settings.outfit?.options.subagents };
  }
}

function optionsOf({ outfit, tools, ...plain }: Settings): AgentSettings {
  const added = Object.fromEntries(outfit?.additions.map(({ option, value }) => [option, value]) ?? []);
  return { ...plain, ...outfit?.options, ...added, tools: tools.list };
}

function areEqual(a: Settings, b: Settings): boolean {
  for (const name in a) if (a[name as keyof Settings] !== b[name as keyof Settings]) return false;
  return true;
}
