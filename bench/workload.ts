const PROMPT_SIZE = 1024;
const POLICY =
  'Look up the order before you answer. Be brief and exact, and promise nothing that the record does not show. ';

export const MODEL = 'mock';
export const API_KEY = 'not-a-real-key';

export const TOOL_NAMES = [
  'lookup_order',
  'search_articles',
  'check_stock',
  'quote_shipping',
  'list_invoices',
] as const;
export const TOOL_CALL = { name: TOOL_NAMES[0], input: { orderId: 'A-1042' } };
export const TOOL_RESULT = 'Order A-1042 shipped on Monday by ground, and is due on Thursday.';

const WORDS = 'Your order left our warehouse on Monday and should reach you'.split(' ');
export const replyChunks = (count: number): string[] =>
  Array.from({ length: count }, (_, index) => ` ${WORDS[index % WORDS.length]}`.slice(index === 0 ? 1 : 0));
export const REPLY_CHUNKS = replyChunks(60);
export const REPLY = REPLY_CHUNKS.join('');

/** Copied through a buffer, since V8 would otherwise let every agent's prompt share the same text. */
export function promptFor(owner: string): string {
  return Buffer.from(`You are ${owner}. `.padEnd(PROMPT_SIZE - 1, POLICY).concat('.')).toString();
}

/** The message names whose prompt should come with it, so that the mock can check. */
export const messageFor = (owner: string): string => `Where is my order A-1042? I am asking ${owner}`;
export const ownerIn = (message: string): string => message.slice(message.lastIndexOf(' ') + 1);
