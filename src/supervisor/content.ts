import { RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import type { ImagePart, TextPart, UserMessage } from '../protocol/message.js';
import { invalidOption, is, isObject, optionChecker, required, rule } from '../protocol/options.js';

/** An image given as its bytes, or as their base64. */
export interface ImageDataPart {
  type: 'image';
  data: Uint8Array | string;
  /** Such as `image/png`. */
  mediaType: string;
  detail?: ImagePart['detail'];
}

export type MessageInput = string | readonly (TextPart | ImagePart | ImageDataPart)[];

type Content = UserMessage['content'];

const detail = is.oneOf('auto', 'low', 'high');
const checkText = optionChecker<TextPart>('A text part', { type: is.anything, text: required(is.string) });
const checkImageUrl = optionChecker<ImagePart>('An image part', {
  type: is.anything,
  url: required(
    rule(
      'an https:, http: or data:image/ URL',
      (url) => typeof url === 'string' && /^(https?:\/\/|data:image\/)/i.test(url),
    ),
  ),
  detail,
});
const checkImageData = optionChecker<ImageDataPart>('An image part', {
  type: is.anything,
  data: rule('bytes, or a base64 string', (data) =>
    typeof data === 'string' ? /^[\w+/-]+={0,2}$/.test(data) : data instanceof Uint8Array && data.length > 0,
  ),
  mediaType: required(rule(`an image type such as 'image/png'`, (type) => /^image\/[\w.+-]+$/.test(String(type)))),
  detail,
});

export function checkMessageSize(size: number): void {
  if (size <= LIMITS.messageSize) return;
  throw new RookeryError(
    'TOO_LARGE',
    `The message is ${inMiB(size)}, and the limit is ${inMiB(LIMITS.messageSize)}. Send it in parts, or let a tool read it.`,
  );
}

function toPart(part: unknown): TextPart | ImagePart {
  if (!isObject(part) || (part.type !== 'text' && part.type !== 'image')) {
    throw invalidOption('The message', `each part must be { type: 'text', text } or { type: 'image', url }.`);
  }
  if (part.type === 'text') {
    checkText(part);
    return { type: 'text', text: part.text as string };
  }
  if (part.data === undefined) {
    checkImageUrl(part);
    return { ...(part as unknown as ImagePart) };
  }
  const { data, mediaType, ...rest } = part as unknown as ImageDataPart;
  checkMessageSize(data?.length ?? 0);
  checkImageData(part);
  const base64 = typeof data === 'string' ? data : Buffer.from(data).toString('base64');
  return { ...rest, url: `data:${mediaType};base64,${base64}` };
}

/** Checks a message and copies it, so that the caller may go on to change what it passed. */
export function toContent(message: unknown): Content {
  if (typeof message === 'string' && message.trim() !== '') return message;
  const parts = Array.isArray(message) ? Array.from(message, toPart) : [];
  if (parts.some((part) => part.type === 'image' || part.text.trim() !== '')) return parts;
  throw invalidOption('The message', 'it must be a string, or an array of text and image parts, and not be blank.');
}

/** In bytes. Throws `TOO_LARGE` past the limit. */
export function measure(content: Content): number {
  const size =
    typeof content === 'string'
      ? Buffer.byteLength(content)
      : content.reduce((sum, part) => sum + 32 + Buffer.byteLength(part.type === 'text' ? part.text : part.url), 0);
  checkMessageSize(size);
  return size;
}
