const MiB = 2 ** 20;

/** Fixed limits. Text is measured in UTF-16 units, which costs nothing to count; the wire is measured in bytes. */
export const LIMITS = {
  messageSize: 32 * MiB,
  systemPromptSize: 8 * MiB,
  sessionIdLength: 512,
  /** How many of the turn ids that callers chose a session remembers. */
  namedTurns: 1000,
  /** A longer tool result is clipped. */
  toolResultSize: 2 * MiB,
  /** What one turn loads of a session. */
  historySize: 128 * MiB,
  /** One SSE frame, or a whole reply that is not streamed. */
  frameBytes: 16 * MiB,
  /** The text, reasoning and tool arguments of one reply. */
  replySize: 16 * MiB,
  toolCallsPerReply: 1024,
  /** Levels of objects and arrays in JSON from outside. Code that walks a value recurses. */
  jsonDepth: 256,
  /** Names in one list of tools to allow or disallow. */
  toolPatterns: 10_000,
} as const;

export function inMiB(size: number): string {
  return `${Math.ceil((size / MiB) * 10) / 10} MiB`;
}
