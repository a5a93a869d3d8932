import type { Approval, Decision } from '../index.js';
import { isObject } from '../protocol/options.js';
import { Pager } from './pager.js';
import { Passage } from './passage.js';
import { listed, span, styled, wrapExactly } from './text.js';
import { parseKey } from './toolkit.js';

/** Keys that come sooner than this after the prompt appeared, or after another such key, were meant for something else. */
const SETTLE_MS = 400;

const LABELS: Record<Decision, string> = { approve: 'Approve', deny: 'Deny', always: 'Always' };

/**
 * Puts one call to the person. No key that a message is made of can answer it: Tab chooses, and Enter confirms a choice
 * that has been on the screen. The call can be approved only once its last row has been there too.
 */
export class ApprovalPrompt {
  readonly approval: Approval;
  readonly #decide: (decision: Decision) => void;
  readonly #pager: Pager;
  #isRead = false;
  /** Infinite until it is shown. */
  #settlesAt = Infinity;
  #choice: Decision | undefined;
  #shownChoice: Decision | undefined;

  constructor(approval: Approval, decide: (decision: Decision) => void) {
    this.approval = approval;
    this.#decide = decide;
    const { pieces } = new Passage(`${approval.tool}\n${describeInput(approval.input)}`);
    this.#pager = new Pager(
      {
        blocks: 1,
        piecesIn: () => pieces.length,
        rowsOf: (_, piece, width) => wrapExactly(pieces[piece] ?? '', width),
      },
      'start',
    );
  }

  render(width: number, height: number): string[] {
    const call = this.#pager.render(width - 2, height - 2);
    this.#isRead ||= this.#pager.isAtEnd;
    this.#settlesAt = Math.min(this.#settlesAt, performance.now() + SETTLE_MS);
    this.#shownChoice = this.#choice;
    const title = listed(['Allow this call?', `denied in ${span(this.approval.expiresAt - Date.now())}`], width - 2);
    const edge = (text: string): string => styled('yellow', text);
    return [
      edge(`┌ ${styled('bold', title)}`),
      ...call.map((row) => `${edge('│')} ${row}`),
      `${edge('└')}${this.#buttons()}${this.#pager.isAtEnd ? '' : edge(' ↓ more')}`,
    ];
  }

  get hints(): string[] {
    const covered = this.approval.tool === 'shell' ? 'this command' : 'this tool';
    if (this.#choice === 'always') return ['Enter confirms', `this agent may then run ${covered} unasked`];
    if (this.#choice) return ['Enter confirms', 'Tab next choice', 'Esc cancels the turn'];
    if (this.#isRead) return ['Tab to choose', 'Esc cancels the turn', '^C quit'];
    return ['PgDn to the end to approve', 'Tab to deny', 'Esc cancels the turn'];
  }

  /** Returns whether the key scrolled the call. One that is all in sight takes no such key. */
  scroll(key: string): boolean {
    return !this.#pager.isWhole && this.#pager.press(key);
  }

  /** Returns whether the key was for the prompt. One that was not undoes the choice. */
  press(key: string): boolean {
    const name = parseKey(key) ?? '';
    const step = name === 'tab' || (this.#choice && name === 'right') ? 1 : -1;
    if (step === 1 || name === 'shift+tab' || (this.#choice && name === 'left')) this.#move(step);
    else if (name === 'enter' && this.#choice) {
      if (this.#choice === this.#shownChoice) this.#decide(this.#choice);
    } else {
      this.unchoose();
      return false;
    }
    return true;
  }

  unchoose(): void {
    this.#choice = this.#shownChoice = undefined;
  }

  get #choices(): Decision[] {
    return this.#isRead ? ['approve', 'deny', 'always'] : ['deny'];
  }

  #move(step: 1 | -1): void {
    const now = performance.now();
    if (now < this.#settlesAt) {
      this.#settlesAt = Math.max(this.#settlesAt, now + SETTLE_MS);
      return;
    }
    const choices = this.#choices;
    this.#choice = this.#choice ? choices.at((choices.indexOf(this.#choice) + step) % choices.length) : choices[0];
  }

  #buttons(): string {
    const button = (choice: Decision): string =>
      choice === this.#choice ? styled(['inverse', 'bold'], `[${LABELS[choice]}]`) : ` ${LABELS[choice]} `;
    return this.#choices.map(button).join('');
  }
}

/** One field to a line, as JSON. A string also breaks after each `\n`, so that a script or a file can be read. */
function describeInput(input: unknown): string {
  const field = ([name, value]: [string, unknown]): string => `${JSON.stringify(name)}: ${JSON.stringify(value)}`;
  const fields = isObject(input) ? Object.entries(input).map(field) : [];
  return (fields.join('\n') || JSON.stringify(input)).replace(/\\./g, (pair) => (pair === '\\n' ? '\\n\n  ' : pair));
}
