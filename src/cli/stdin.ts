import { checkMessageSize } from '../supervisor/content.js';

/** Throws `TOO_LARGE` as soon as it is longer than a message may be. */
export async function readStdin(): Promise<string> {
  let text = '';
  for await (const chunk of process.stdin.setEncoding('utf8')) {
    text += chunk;
    checkMessageSize(text.length);
  }
  return text;
}
