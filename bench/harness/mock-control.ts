import { once } from 'node:events';
import type { MockCommands } from './mock-process.ts';

/** Calls the mock's process by way of the parent, one call at a time. */
export async function callMock<Name extends keyof MockCommands>(
  command: Name,
  ...[argument]: Parameters<MockCommands[Name]>
): Promise<Awaited<ReturnType<MockCommands[Name]>>> {
  process.send?.({ command, argument });
  const [{ result }] = await once(process, 'message');
  return result;
}
