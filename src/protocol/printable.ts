import { escaped } from './text.js';
import { UNSEEN } from './unseen.js';

/** Controls of text direction count too: they can make a command read as another. */
const CONTROL = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/**
 * Text that cannot drive a terminal: control characters are shown as escapes. It works a character at a time, so a
 * sequence that is split across chunks is caught too. JSON stays JSON, with the same value.
 */
export function printable(text: string): string {
  return text.replace(CONTROL, (character) => (character === '\r' ? '' : escaped(character)));
}

/** For a call that a person is asked to approve: all that they could not see is shown as an escape. */
export function spelledOut(json: string): string {
  return json.replace(UNSEEN, (character) => character.split('').map(escaped).join(''));
}
