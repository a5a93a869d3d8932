import { MIMEType } from 'node:util';
import { brotliDecompressSync, unzipSync } from 'node:zlib';
import { decodeBuffer } from 'encoding-sniffer';
import { messageOf } from '../../protocol/errors.js';
import { clip } from '../../protocol/text.js';
import { asBuffer } from '../capped-bytes.js';
import { htmlToText } from './html.js';
import { type Download, MAX_BODY_BYTES, TOO_LARGE } from './page.js';

const PART_SIZE = 50_000;
const ERROR_PAGE_SIZE = 2000;
const HTML = /^(text\/html|application\/xhtml\+xml)$/;
const TEXT = /^text\/|[/+-](json|ndjson|xml|javascript|yaml|toml|sh|sql)$/;
const BOM_BYTES = 3;

function decompress({ body, encoding = 'identity' }: Download): Buffer {
  if (body.length === 0 || !/gzip|deflate|br/i.test(encoding)) return asBuffer(body);
  try {
    return (/br/i.test(encoding) ? brotliDecompressSync : unzipSync)(body, { maxOutputLength: MAX_BODY_BYTES });
  } catch (thrown) {
    throw new Error(
      thrown instanceof RangeError ? TOO_LARGE : `The page cannot be decompressed: ${messageOf(thrown)}.`,
    );
  }
}

function typeOf({ type = '' }: Download): MIMEType {
  try {
    return new MIMEType(type);
  } catch {
    return new MIMEType('text/plain');
  }
}

function textOf(download: Download): string {
  const { essence, params } = typeOf(download);
  const isHtml = HTML.test(essence);
  if (!isHtml && !TEXT.test(essence)) throw new Error(`${download.url} is ${essence}, not text.`);
  const text = decodeBuffer(decompress(download), {
    transportLayerEncodingLabel: params.get('charset') ?? undefined,
    defaultEncoding: 'utf-8',
    // Other text may well quote a <meta> tag.
    ...(isHtml ? {} : { maxBytes: BOM_BYTES }),
  });
  if (isHtml) return htmlToText(text);
  if (text.includes('\0')) throw new Error(`${download.url} is binary, not text.`);
  return text;
}

/** The status matters more than whether the page that came with it can be read. */
function statusError(download: Download): Error {
  const summary = `${download.url} answered with status ${download.status}.`;
  try {
    return new Error(`${summary}\n${clip(textOf(download), ERROR_PAGE_SIZE)}`.trim());
  } catch {
    return new Error(summary);
  }
}

/** The part of a page's text that starts at the character `offset`. It throws if the status is not one of success. */
export function readable({ download, offset }: { download: Download; offset: number }): string {
  const { url, status } = download;
  if (status >= 300) throw statusError(download);
  const text = textOf(download);
  if (offset > 0 && offset >= text.length)
    throw new Error(`That is past the end of the page: ${text.length} characters.`);
  const splitsPair = (text.codePointAt(offset + PART_SIZE - 1) ?? 0) > 0xffff;
  const end = offset + PART_SIZE - Number(splitsPair);
  const more = end < text.length ? `\n[There are ${text.length} characters. For more, use offset ${end}.]` : '';
  return `[${url}]\n${text.slice(offset, end).toWellFormed()}${more}`;
}
