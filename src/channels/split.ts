/** From the best place to cut to the worst: after a paragraph, a line, a sentence, a word. */
const BREAKS = [/\n\r?\n/g, /\n/g, /[.!?…]\s|[。！？]/g, /\s/g];

const graphemes = new Intl.Segmenter();

/** Where the first part of `window` ends. It has a whole character past the limit, which may join the one before. */
function cutOf(window: string, limit: number): number {
  const half = Math.floor(limit / 2);
  const tail = window.slice(half, limit);
  let wanted = limit;
  for (const pattern of BREAKS) {
    const last = [...tail.matchAll(pattern)].at(-1);
    if (!last) continue;
    wanted = half + last.index + last[0].length;
    break;
  }
  const segments = graphemes.segment(window);
  const boundary = segments.containing(wanted)?.index || segments.containing(limit)?.index;
  // Only a grapheme that is longer than the limit is cut, between two of its code points.
  return boundary || (window.slice(0, limit).isWellFormed() ? limit : limit - 1);
}

/** Parts of at most `limit` UTF-16 units. Blank ones, which services refuse, are left out. */
export function splitReply(reply: string, limit = Infinity): string[] {
  const text = reply.toWellFormed();
  const parts: string[] = [];
  for (let at = 0; at < text.length;) {
    const length = text.length - at <= limit ? limit : cutOf(text.slice(at, at + limit + 2), limit);
    parts.push(text.slice(at, at + length));
    at += length;
  }
  return parts.filter((part) => part.trim() !== '');
}
