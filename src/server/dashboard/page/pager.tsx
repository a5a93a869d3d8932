import { useState } from 'preact/hooks';

export interface Pages {
  /** The `after` of each page up to this one, but for the first. */
  trail: string[];
  after: string | undefined;
  go(trail: string[]): void;
}

export function usePages(): Pages {
  const [trail, go] = useState<string[]>([]);
  return { trail, after: trail.at(-1), go };
}

/** Its buttons are never `disabled`, which would drop the keyboard's focus on the last page. */
export function Pager({ of, pages, next }: { of: string; pages: Pages; next: string | undefined }) {
  const { trail, after, go } = pages;
  if (after === undefined && next === undefined) return null;
  const hasNext = next !== undefined && next !== after;
  return (
    <nav class="pager" aria-label={`Pages of ${of}`}>
      <button type="button" aria-disabled={after === undefined} onClick={() => go(trail.slice(0, -1))}>
        Previous
      </button>
      <span class="quiet">Page {trail.length + 1}</span>
      <button type="button" aria-disabled={!hasNext} onClick={() => hasNext && go([...trail, next])}>
        Next
      </button>
    </nav>
  );
}
