import type { ErrorCode } from '../../protocol/errors.js';
import { type Approval, isDenial } from '../approvals/approval.js';
import type { Outcome, TurnEvent } from '../turn-options.js';

type EventOf<Type> = Extract<TurnEvent, { type: Type }>;

/** A frame of `turn.toResponse()`: a turn's event, without what only its host should know. */
export type BrowserEvent<Output = unknown> =
  | { type: 'start'; turnId: string; sessionId: string }
  | EventOf<'text' | 'reasoning' | 'tool-call'>
  | (EventOf<'tool-result'> & { isDenied: boolean })
  | ({ type: 'approval' } & Pick<Approval, 'id' | 'tool' | 'input' | 'toolCallId' | 'expiresAt'>)
  | { type: 'retry'; step: number }
  | { type: 'done'; outcome: Pick<Outcome<Output>, 'reply' | 'output' | 'finishReason' | 'sessionId'> }
  | { type: 'error'; code: ErrorCode; message: string };

/** The text of a tool's error or of a retry's reason may name hosts and paths. An outcome names providers and costs. */
export function forBrowser(event: TurnEvent): BrowserEvent {
  switch (event.type) {
    case 'tool-result': {
      if (!event.isError) return { ...event, isDenied: false };
      const isDenied = isDenial(event.output);
      return { ...event, isDenied, output: isDenied ? 'The call was not approved.' : 'The call failed.' };
    }
    case 'approval': {
      const { type, id, tool, input, toolCallId, expiresAt } = event;
      return { type, id, tool, input, toolCallId, expiresAt };
    }
    case 'retry':
      return { type: 'retry', step: event.step };
    case 'done': {
      const { reply, output, finishReason, sessionId } = event.outcome;
      return { type: 'done', outcome: { reply, output, finishReason, sessionId } };
    }
    default:
      return event;
  }
}
