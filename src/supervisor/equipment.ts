import type { Equipment, Holder } from '../protocol/builtin.js';
import { asRookeryError, type RookeryError } from '../protocol/errors.js';
import { deferred } from './deferred.js';
import type { Errand, TurnJob } from './mail/turn-job.js';
import type { Outfit } from './outfit.js';
import { messaging } from './peers/tools.js';
import { permits } from './policy.js';
import type { Kit, Settings } from './settings.js';
import { fromBuiltin } from './tools/builtin.js';
import { Toolbox } from './tools/toolbox.js';

/** What each subsystem adds to a turn. Its code is loaded by the first turn that needs it. */
function supplies(outfit: Outfit, holder: Holder, signal: AbortSignal): Promise<Equipment>[] {
  const supplied: Promise<Equipment>[] = [];
  for (const server of (outfit.domains.includes('mcp') && outfit.options.mcp) || [])
    supplied.push(import('../mcp/index.js').then(({ equipMcp }) => equipMcp(server, holder, signal)));
  // Each subsystem adds its line here, as in:
  // if (outfit.toolGroups.includes('files')) supplied.push(import('../tools/files/index.js').then(({ FILE_TOOLS }) => ({ tools: FILE_TOOLS })));
  // Agent options are in `outfit.options`. For mcp and skills, also check `outfit.domains`.
  // A new option goes in agent-options.ts, and in OUTFIT_OPTIONS (and for mcp ASKS_FOR) in outfit.ts.
  if ((outfit.options.skillsDir || outfit.options.includeUserSkills) && outfit.domains.includes('skills')) {
    supplied.push(import('../skills/index.js').then(({ equipSkills }) => equipSkills(outfit.options, holder, signal)));
  }
  return supplied;
}

/** Turns that come to the same kit share it, and so share one definition on each shard. */
const lastKits = new WeakMap<Settings, Kit>();

async function assemble(job: TurnJob, signal: AbortSignal): Promise<Kit> {
  const { settings, policy } = job;
  const { outfit, provider } = settings;
  const supplied = outfit ? await Promise.all(supplies(outfit, job.fleet.holderOf(job.agent), signal)) : [];
  const parts = [
    ...supplied.map(({ tools, prompt }) => ({ tools: tools.map(fromBuiltin), prompt })),
    ...messaging(job),
  ];

  // The host's own tool wins a name.
  const offered = new Map(settings.tools.list.map((tool) => [tool.name, tool]));
  const prompts = [settings.systemPrompt];
  for (const { tools, prompt } of parts) {
    const added = tools.filter((tool) => !offered.has(tool.name) && permits(policy, tool));
    for (const tool of added) offered.set(tool.name, tool);
    if (added.length > 0) prompts.push(prompt);
  }
  const tools = Toolbox.of([...offered.values()].filter((tool) => permits(policy, tool)));
  const systemPrompt = prompts.filter(Boolean).join('\n\n') || undefined;

  let kit = lastKits.get(settings);
  if (kit?.tools !== tools || kit.systemPrompt !== systemPrompt) {
    kit = { systemPrompt, provider, tools };
    lastKits.set(settings, kit);
  }
  return kit;
}

/** Gathers a turn's prompt and tools from its agent's subsystems, and leaves out what its policy forbids. */
export function equip(job: TurnJob): Errand<Kit> {
  const controller = new AbortController();
  const { promise, resolve, reject } = deferred<Kit>();
  assemble(job, controller.signal).then(resolve, (thrown) =>
    reject(asRookeryError(thrown, 'INTERNAL', 'The turn could not get its tools')),
  );
  return {
    result: promise,
    abort(reason: RookeryError) {
      reject(reason);
      controller.abort(reason);
    },
  };
}
