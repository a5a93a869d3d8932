import { AsyncLocalStorage } from 'node:async_hooks';
import { messageOf } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { clip, toText } from '../../protocol/text.js';
import type { ModuleCall, ModuleReply } from './call.js';

/** Leaves room for the note of what was cut, so that the supervisor does not cut that too. */
const MAX_TEXT_SIZE = LIMITS.toolResultSize - 64;

/** The call that started the code now running. */
const origin = new AsyncLocalStorage<ModuleCall>();
let current: ModuleCall | undefined;

// What an ended call left behind must not fail the call that has the thread now.
process.on('uncaughtException', (thrown) => {
  const call = origin.getStore();
  if (!call || call === current) throw thrown;
  process.emitWarning(
    `The tool in ${call.module} threw after its call had ended: ${messageOf(thrown)}`,
    'RookeryWarning',
  );
});

async function load(module: string): Promise<(input: unknown, site: object) => unknown> {
  const { default: run } = await import(module).catch((thrown) => {
    throw new Error(`the tool's module ${module} could not be loaded: ${messageOf(thrown)}`);
  });
  if (typeof run !== 'function') throw new Error(`the tool's module ${module} must export a function as its default.`);
  return run;
}

export async function serveCall(call: ModuleCall): Promise<ModuleReply> {
  current = call;
  try {
    const run = await load(call.module);
    const result = await origin.run(call, run, call.input, call.site);
    return { text: clip(toText(result), MAX_TEXT_SIZE), isError: false };
  } catch (thrown) {
    return { text: clip(messageOf(thrown), MAX_TEXT_SIZE), isError: true };
  } finally {
    current = undefined;
  }
}
