import { messageOf } from '../protocol/errors.js';
import { hintFor, invalidOption } from '../protocol/options.js';
import type { Module } from '../supervisor/modules/module.js';
import type { Runtime } from '../supervisor/runtime.js';
import { type Bindings, checkBindings } from './binding.js';
import { BoundChannel, type ChannelInfo } from './bound-channel.js';
import type { RefusedSender } from './doorkeeper.js';
import { channelOperations } from './operations.js';

export interface ChannelsView {
  list(): ChannelInfo[];
  /** The latest senders whom that channel turned away, the last of them first. */
  refused(name: string): RefusedSender[];
}

export interface Channels extends ChannelsView, AsyncDisposable {
  /** Stops the channels. What has not been answered stays in the store. */
  close(): Promise<void>;
}

interface Circumstances {
  /** The agents are registered by the time that it starts, so one that is missing is a mistake. */
  hasAgents: boolean;
  /** It connects to nothing and answers nothing. */
  isDormant: boolean;
}

async function checkAgents(runtime: Runtime, bindings: Bindings): Promise<void> {
  for (const [name, { agent }] of Object.entries(bindings)) {
    await runtime.loadAgent(agent).catch((thrown) => {
      throw invalidOption(`Channel '${name}'`, `'agent' must name an agent that exists. ${messageOf(thrown)}`);
    });
  }
}

function checkMayLoseMessages(bindings: Bindings): void {
  const name = Object.keys(bindings).find((each) => !bindings[each]?.allowEphemeral);
  if (name === undefined) return;
  throw invalidOption(
    'channels',
    `'${name}' would acknowledge messages and then lose them with the process, since the workspace is ephemeral. Give the runtime Workspace.dir() or a store, or set 'allowEphemeral'.`,
  );
}

export function assemble(
  bindings: Bindings,
  { hasAgents, isDormant }: Circumstances,
): { module: Module; view: ChannelsView } {
  checkBindings(bindings);
  let bound: BoundChannel[] = [];
  const view: ChannelsView = {
    list: () => bound.map((channel) => channel.describe()),
    refused(name) {
      const found = bound.find((channel) => channel.name === name);
      if (found) return found.refused;
      const hint = hintFor(String(name), Object.keys(bindings), 'channels');
      throw invalidOption('channel.refused', `'name' is not that of a channel. ${hint}`);
    },
  };
  const module: Module = {
    name: 'channels',
    operations: channelOperations(view),
    async start(host) {
      if (host.isEphemeral && !isDormant) checkMayLoseMessages(bindings);
      if (hasAgents && !isDormant) await checkAgents(host.runtime, bindings);
      bound = Object.entries(bindings).map(([name, binding]) => new BoundChannel(name, { ...binding }, host));
      for (const channel of bound) await (isDormant ? channel.inspect() : channel.start());
    },
    purge(agentId) {
      for (const channel of bound) channel.purge(agentId);
    },
    stop: () => Promise.all(bound.map((channel) => channel.stop())),
  };
  return { module, view };
}

/** The module that binds channels to agents. A message waits in the store while its agent is absent. */
export function channels(bindings: Bindings): Module {
  return assemble(bindings, { hasAgents: false, isDormant: false }).module;
}

/** Starts channels on a runtime that has their agents, or can load them. */
export async function startChannels(runtime: Runtime, bindings: Bindings): Promise<Channels> {
  const { module, view } = assemble(bindings, { hasAgents: true, isDormant: false });
  const used = await runtime.use(module);
  const close = async (): Promise<void> => used[Symbol.asyncDispose]();
  return { ...view, close, [Symbol.asyncDispose]: close };
}
