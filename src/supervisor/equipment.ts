import type { Equipment, Holder } from '../protocol/builtin.js';
import { asRookeryError, type RookeryError } from '../protocol/errors.js';
import type { Errand, TurnJob } from './mail/turn-job.js';
import type { Supply } from './modules/module.js';
import type { Outfit } from './outfit.js';
import { messaging } from './peers/tools.js';
import { permits } from './policy.js';
import type { Kit, Settings } from './settings.js';
import { fromBuiltin } from './tools/builtin.js';
import type { Tool } from './tools/tool.js';
import { Toolbox } from './tools/toolbox.js';

/** A subsystem's code is loaded by the first turn that needs it. Later turns skip even the module cache. */
function lazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => (loading ??= load());
}

const files = lazily(() => import('../tools/files/index.js'));
const shell = lazily(() => import('../tools/shell/index.js'));
const web = lazily(() => import('../tools/web/index.js'));
const mcp = lazily(() => import('../mcp/index.js'));
const skills = lazily(() => import('../skills/index.js'));

/** What each subsystem adds to a turn. */
function* supplies(
  { toolGroups, domains, options }: Outfit,
  holder: Holder,
  signal: AbortSignal,
): Iterable<Promise<Equipment>> {
  if (toolGroups.includes('files')) yield files().then(({ FILE_TOOLS }) => ({ tools: FILE_TOOLS }));
  if (toolGroups.includes('shell')) {
    const sandbox = options.sandbox === 'none' ? 'none' : 'sandboxed';
    yield shell().then(({ shellTool }) => ({ tools: [shellTool(sandbox, options.jail)] }));
  }
  if (toolGroups.includes('web')) yield web().then(({ webFetchTool }) => ({ tools: [webFetchTool(options.web)] }));
  if (domains.includes('mcp')) {
    for (const server of options.mcp ?? []) yield mcp().then(({ equipMcp }) => equipMcp(server, holder, signal));
  }
  if (domains.includes('skills') && (options.skillsDir || options.includeUserSkills)) {
    yield skills().then(({ equipSkills }) => equipSkills(options, holder, signal));
  }
}

function moduleSupplies({ additions, domains, options }: Outfit, job: TurnJob, signal: AbortSignal): Promise<Supply>[] {
  const isReadonly =
    options.sandbox === 'readonly' ||
    [job, job.principal].some(
      ({ request, lineage }) => request.options.access?.tier === 'readonly' || lineage?.highestTier === 'readonly',
    );
  return additions
    .filter(({ domain }) => !domain || domains.includes(domain))
    .map(({ equip }) => equip({ agentId: job.agent.id, isReadonly, signal }));
}

/** Turns that come to the same kit share it, and so share one definition on each shard. */
const lastKits = new WeakMap<Settings, Kit>();

async function assemble(job: TurnJob, signal: AbortSignal): Promise<Kit> {
  const { settings, policy } = job;
  const { outfit, provider } = settings;
  const [supplied, added] = await Promise.all([
    Promise.all(outfit ? supplies(outfit, job.fleet.holderOf(job.agent), signal) : []),
    Promise.all(outfit ? moduleSupplies(outfit, job, signal) : []),
  ]);
  const parts = [
    ...supplied.map(({ tools, prompt }) => ({ tools: tools.map(fromBuiltin), prompt })),
    ...added,
    ...messaging(job),
  ];

  // The host's own tool wins a name.
  const offered = new Map<string, Tool>(settings.tools.list.map((tool) => [tool.name, tool]));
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
  const { promise, resolve, reject } = Promise.withResolvers<Kit>();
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
