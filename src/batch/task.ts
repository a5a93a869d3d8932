import type { AppendedMessage, MessageInput, Outcome, RookeryError, TurnOptions, Usage } from '../index.js';
import { invalidOption } from '../protocol/options.js';
import type { Fields, SourceRow } from './input/source.js';
import { type BatchOptions, modelOf } from './options.js';
import { Template } from './template.js';

/** What is sent for one row. */
export interface RowRequest {
  systemPrompt: string | undefined;
  /** The conversation before `message`. */
  history?: AppendedMessage[];
  message: MessageInput;
  options?: TurnOptions;
}

/** A provider's price is for its own model only. */
export function namesOtherModel({ options }: RowRequest, job: BatchOptions): boolean {
  const model = modelOf(job);
  return (options?.model ?? model) !== model;
}

/** A line of the JSONL output. */
export interface RowResult {
  id: string;
  input: Fields;
  status: 'ok' | 'failed';
  reply: string | null;
  output: unknown;
  usage: Usage | null;
  error: { code: string; message: string; status?: number | undefined } | null;
  /** Only if the reply was cut short. */
  finishReason?: string | undefined;
}

/** How rows become requests, and outcomes become results. */
export interface Task {
  /** The columns that it reads. */
  readonly columns: readonly string[];
  readonly idColumn: string | undefined;
  /** Throws for a row that should stop the job before it starts. */
  check?(row: SourceRow): void;
  request(fields: Fields): RowRequest;
  /** Each gives the JSON that is journalled for a row. */
  answered(id: string, outcome: Outcome): string;
  failed(id: string, error: RookeryError): string;
  /** A line of JSONL, from the JSON of a row and of its result. */
  line(id: string, input: string, result: string): string;
}

const toJson = (result: Omit<RowResult, 'id' | 'input'>): string => JSON.stringify(result);

export function templateTask(source: string, { systemPrompt, idColumn }: BatchOptions): Task {
  const prompt = new Template(source);
  const system = new Template(systemPrompt ?? '');
  const columns = [...prompt.columns, ...system.columns];
  if (columns.length === 0) {
    throw invalidOption('The batch', 'the prompt is the same for every row. Name a column in it, as in {{text}}.');
  }
  return {
    columns,
    idColumn,
    request: (fields) => ({ systemPrompt: system.fill(fields), message: prompt.fill(fields) }),
    answered: (_id, { reply, output = null, usage, finishReason }) =>
      toJson({
        status: 'ok',
        reply,
        output,
        usage,
        error: null,
        finishReason: finishReason === 'stop' ? undefined : finishReason,
      }),
    failed: (_id, { code, message, status, usage }) =>
      toJson({ status: 'failed', reply: null, output: null, usage: usage ?? null, error: { code, message, status } }),
    line: (id, input, result) => `{"id":${JSON.stringify(id)},"input":${input},${result.slice(1)}`,
  };
}
