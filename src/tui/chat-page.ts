import { RookeryError } from '../protocol/errors.js';
import { count, dollars } from '../protocol/figures.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { ApprovalPrompt } from './approval-prompt.js';
import type { Conversation } from './conversation.js';
import { Draft } from './draft.js';
import type { FleetWatch } from './fleet-watch.js';
import type { Page } from './page.js';
import { Pager } from './pager.js';
import { dim, filled, inline, listed, span, styled, wrap } from './text.js';
import { parseKey } from './toolkit.js';

const HINTS = ['^C quit', '^G agent', '^S session', '^N new', '^F fleet', '^O unfold', 'PgUp scroll'];
const WELCOME = 'Enter sends a message, Alt+Enter starts a new line, and Esc cancels a turn.';

/** One conversation: its transcript, the call that waits for approval, and the message being written. */
export class ChatPage implements Page {
  readonly conversation: Conversation;
  readonly #fleet: FleetWatch;
  readonly #pager: Pager;
  readonly #draft: Draft;
  #lastPrompt: ApprovalPrompt | undefined;

  constructor(conversation: Conversation, fleet: FleetWatch) {
    this.conversation = conversation;
    this.#fleet = fleet;
    this.#pager = new Pager(conversation.transcript, 'end');
    this.#draft = new Draft((text) => {
      this.#pager.toEnd();
      conversation.send(text);
    });
  }

  get title(): string[] {
    const { agent, sessionId } = this.conversation;
    return [agent.id, inline(sessionId), ...this.#fleet.traitsOf(agent.id)];
  }

  get hints(): string[] {
    return this.#prompt?.hints ?? HINTS;
  }

  /** Whether leaving the page for good would lose something. */
  get isInUse(): boolean {
    return this.conversation.isBusy || !this.#draft.isEmpty;
  }

  /** Returns whether there was a draft. */
  clearDraft(): boolean {
    if (this.#draft.isEmpty) return false;
    this.#draft.clear();
    return true;
  }

  /** The page is out of sight, so a prompt must start afresh when it is seen again. */
  hide(): void {
    this.#lastPrompt = undefined;
  }

  render(width: number, height: number): string[] {
    const draft = this.#draft.render(width, height);
    const room = height - draft.length;
    // A call takes the room it needs, but leaves a few rows of what led to it.
    const prompt = this.#prompt?.render(width, Math.max(Math.min(room, 10), room - 5));
    const above = room - (prompt?.length ?? 1);
    const isBlank = this.conversation.transcript.blocks === 0 && !this.conversation.isBusy && !prompt;
    const transcript = this.#pager.render(width, Math.max(1, above - 1));
    const shown = isBlank ? ['', ...wrap(WELCOME, width - 2).map((row) => dim(`  ${row}`))] : transcript;
    return [...filled(shown, above), ...(prompt ?? [this.#status(width)]), ...draft];
  }

  press(key: string): void {
    const prompt = this.#prompt;
    if (prompt?.press(key)) return;
    const name = parseKey(key);
    const { transcript } = this.conversation;
    // The arrows, Home and End are the draft's while there is one.
    const mayScroll = this.#draft.isEmpty || name === 'pageUp' || name === 'pageDown';
    if (mayScroll && prompt?.scroll(key)) return;
    if (mayScroll && name === 'home') this.conversation.loadAll();
    if (mayScroll && this.#pager.press(key)) return;
    if (name === 'escape') this.conversation.cancel();
    else if (name === 'ctrl+o') transcript.isUnfolded = !transcript.isUnfolded;
    else this.#draft.press(key);
  }

  paste(text: string): void {
    this.#prompt?.unchoose();
    if (text.length <= LIMITS.messageSize) this.#draft.paste(text);
    else this.conversation.report(new RookeryError('TOO_LARGE', `A paste may have ${inMiB(LIMITS.messageSize)}.`));
  }

  /** For the session's oldest call that waits. A new call gets a new prompt, so no choice carries over. */
  get #prompt(): ApprovalPrompt | undefined {
    const { conversation } = this;
    const approval = this.#fleet.firstApprovalIn(conversation.key);
    if (approval?.id !== this.#lastPrompt?.approval.id) {
      this.#lastPrompt =
        approval &&
        new ApprovalPrompt(approval, (decision) => {
          conversation.agent.approvals.decide(approval.id, decision).catch((thrown) => conversation.report(thrown));
        });
    }
    return this.#lastPrompt;
  }

  #status(width: number): string {
    const { running, lastOutcome, isBusy } = this.conversation;
    const row = (items: string[]): string => `  ${listed(items, width - 2)}`;
    if (!this.#pager.isAtEnd) return styled('yellow', row(['↓ more below', 'End goes there']));
    if (running?.isCancelled) return styled('yellow', row(['Cancelling…']));
    if (running) {
      const doing = this.#fleet.isRunning(running.turn.id) ? 'Working' : 'Queued';
      return styled('cyan', row([`${doing} ${span(Date.now() - running.startedAt)}`, 'Esc cancels', 'Enter steers']));
    }
    if (isBusy) return dim(row(['Loading…']));
    if (!lastOutcome) return '';
    const { inputTokens, outputTokens, costUsd } = lastOutcome.usage;
    const cost = costUsd === undefined ? [] : [dollars(costUsd)];
    return dim(row([`${count(inputTokens)} tokens in, ${count(outputTokens)} out`, ...cost]));
  }
}
