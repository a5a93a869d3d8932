import { styleText } from 'node:util';
import { LRUCache } from 'lru-cache';
import { printable, spelledOut } from '../protocol/printable.js';
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from './toolkit.js';

export type Style = Parameters<typeof styleText>[0];

/** A frame is mostly the text of the one before. */
const wrapped = new LRUCache<string, string[]>({ max: 256 });

export function styled(style: Style | undefined, text: string): string {
  return style && !process.env.NO_COLOR ? styleText(style, text) : text;
}

export const dim = (text: string): string => styled('dim', text);

/** Untrusted text as safe rows, broken between words. */
export function wrap(text: string, width: number): string[] {
  const key = `${width} ${text}`;
  const rows = wrapped.get(key) ?? wrapTextWithAnsi(printable(text).replaceAll('\t', '    '), width);
  wrapped.set(key, rows);
  return rows;
}

/**
 * JSON as safe rows in which every character can be seen. Terminals disagree on the width of joined characters, so each
 * gets room of its own, and none can push another off the edge.
 */
export function wrapExactly(json: string, width: number): string[] {
  const visible = spelledOut(json);
  return visible.split('\n').flatMap((line) => {
    const rows = [''];
    let room = width;
    for (const character of line) {
      const size = visibleWidth(character) || 1;
      if (size > room) {
        rows.push('');
        room = width;
      }
      rows[rows.length - 1] += character;
      room -= size;
    }
    return rows;
  });
}

/** Untrusted text as one safe row. No more of it is read than a row could hold. */
export function inline(text: string): string {
  return printable(text.slice(0, 512)).replace(/[\n\t]/g, ' ');
}

/** A row cut or padded to exactly `width`. */
export function sized(row: string, width: number): string {
  const cut = truncateToWidth(row, width, '…', true);
  // The cut comes with resets, which would end a style that is put around the row.
  return row.includes('\x1b') ? cut : cut.replaceAll('\x1b[0m', '');
}

/** `left` and `right` at the two ends of a row. `right` is left out if it would take more than half. */
export function spread(left: string, right: string, width: number): string {
  const size = visibleWidth(right);
  return size === 0 || size > width / 2 ? sized(left, width) : `${sized(left, width - size - 1)} ${right}`;
}

/** As many of the items as fit in a row, from the first. */
export function listed(items: string[], width: number): string {
  const row = items.join(' · ');
  return items.length > 1 && visibleWidth(row) > width ? listed(items.slice(0, -1), width) : row;
}

/** Exactly `height` rows, with blank ones added below. */
export function filled(rows: string[], height: number): string[] {
  return Array.from({ length: height }, (_, index) => rows[index] ?? '');
}

/** In its one largest unit, as in `3m`. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}
