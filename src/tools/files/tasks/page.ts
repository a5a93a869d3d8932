import { PAGE_SIZE } from '../inputs.js';

export interface Paging {
  skip: number | undefined;
  limit: number;
  /** Whether there may be results that `results` does not have. */
  isCut?: boolean;
  /** What to say if there are none at all. */
  none: string;
}

/** One result to a line, with a note of how to get the rest. It takes no more of `results` than it needs. */
export function page(results: Iterable<string>, { skip = 0, limit, isCut, none }: Paging): string {
  const lines: string[] = [];
  let seen = 0;
  let size = 0;
  for (const result of results) {
    if (seen++ < skip) continue;
    size += result.length + 1;
    if (lines.length === limit || size > PAGE_SIZE) {
      return [...lines, `[There is more. To get it, use skip ${skip + lines.length}.]`].join('\n');
    }
    lines.push(result);
  }
  if (isCut) lines.push('[There was too much to go through, so some is missing. Narrow the path or the pattern.]');
  return lines.join('\n') || (seen > 0 ? `[There are only ${seen} results.]` : `[${none}]`);
}

/** Quotes a name that would pass for several lines, or hide part of itself. */
export function printable(name: string): string {
  return /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
}
