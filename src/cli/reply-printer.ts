import type { TurnEvent } from '../index.js';
import { RookeryError } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';

/** Streams a turn's text to stdout, and its progress to stderr. */
export class ReplyPrinter {
  /** Of the current step. */
  #printed = '';
  /** What was printed before a retry, and has not yet been said again. */
  #awaited = '';

  print(event: TurnEvent): void {
    switch (event.type) {
      case 'text':
        this.#printText(event.text);
        break;
      case 'retry':
        this.#awaited = this.#printed;
        console.error(`${this.#printed && '\n'}Trying again: ${printable(event.reason)}`);
        break;
      case 'tool-call':
        this.#endStep();
        console.error(printable(`${event.name.replaceAll('\n', ' ')} ${JSON.stringify(event.input)}`));
        break;
      case 'done':
        this.#endStep();
        if (event.outcome.finishReason !== 'stop')
          console.error(`The reply was cut short (${event.outcome.finishReason}).`);
        break;
    }
  }

  endLine(): void {
    if (this.#printed && !this.#printed.endsWith('\n')) process.stdout.write('\n');
    this.#printed = this.#awaited = '';
  }

  #printText(text: string): void {
    const repeated = text.slice(0, this.#awaited.length);
    if (!this.#awaited.startsWith(repeated)) {
      const saidAgain = this.#printed.slice(0, -this.#awaited.length);
      this.#startOver();
      this.#printText(saidAgain + text);
      return;
    }
    this.#awaited = this.#awaited.slice(repeated.length);
    this.#printed += text.slice(repeated.length);
    process.stdout.write(printable(text.slice(repeated.length)));
  }

  #endStep(): void {
    if (this.#awaited) {
      const whole = this.#printed.slice(0, -this.#awaited.length);
      this.#startOver();
      this.#printText(whole);
    }
    this.endLine();
  }

  /** A person sees the notice between the two tries. A program would take both for the reply. */
  #startOver(): void {
    this.endLine();
    if (process.stdout.isTTY) return;
    throw new RookeryError(
      'PROVIDER_ERROR',
      'The reply broke off after part of it was printed, and came out differently the second time. Use --json, which prints only a whole reply.',
    );
  }
}
