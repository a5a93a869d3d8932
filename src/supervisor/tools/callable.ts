import type { CompiledSchema } from './schema.js';
import type { Tool } from './tool.js';
import type { ToolRun } from './tool-run.js';

export const DEFAULT_TIMEOUT_MS = 600_000;

/** A tool of any kind, as the supervisor calls it. `input` has passed `schema`. */
export interface Callable extends Tool {
  readonly schema: CompiledSchema;
  readonly timeoutMs: number;
  /** Its calls are committed first, and never repeated, even though it counts as `read` for access. */
  readonly isNeverRepeated?: true;
  /** Undefined leaves it to the tier and the effect. */
  needsApproval?(input: unknown, run: ToolRun): boolean | undefined | Promise<boolean | undefined>;
  /** What an approval of `always` covers, within this tool. */
  approvalKey?(input: unknown): string;
  execute(input: unknown, run: ToolRun): unknown;
}
