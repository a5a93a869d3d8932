import { compile, type FormatCallback } from 'html-to-text';

/** A block that starts with `prefix`. The library's own lists and quotes indent every line, which nesting multiplies. */
const marked: FormatCallback = (element, walk, builder, { prefix = '', leadingLineBreaks = 1 }) => {
  builder.openBlock({ leadingLineBreaks });
  builder.addLiteral(prefix);
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: leadingLineBreaks });
};

const all = (selectors: string, format: string, options = {}) =>
  selectors.split(' ').map((selector) => ({ selector, format, options }));

/** The text that a reader of the page would see, with headings, list items, table rows and links marked. */
export const htmlToText = compile({
  wordwrap: false,
  limits: { maxDepth: 400 },
  formatters: { marked },
  selectors: [
    ...all('script style template svg img [hidden]', 'skip'),
    ...all('blockquote ul ol table', 'block'),
    ...all('title tr dt dd', 'marked'),
    ...all('li', 'marked', { prefix: '- ' }),
    ...all('td th', 'inlineSurround', { suffix: ' | ' }),
    ...all('a', 'anchor', { hideLinkHrefIfSameAsText: true }),
    ...[1, 2, 3, 4, 5, 6].flatMap((n) => all(`h${n}`, 'marked', { prefix: `${'#'.repeat(n)} `, leadingLineBreaks: 2 })),
  ],
});
