import Papa from 'papaparse';
import { badInput, checkRowSize, HEAD_SIZE, type Reading, type RowGroups } from './source.js';
import { chooseHeader, HEADER_DEPTH, Table } from './table.js';

/** Each line at the top as a header, with the separator that Papa Parse finds in it alone and with the lines below. */
function possibleHeaders(head: string) {
  let offset = 0;
  return head.split('\n', HEADER_DEPTH).flatMap((line, at) => {
    const start = offset;
    offset += line.length + 1;
    if (line.trim() === '') return [];
    return [head.slice(start), line].map((text) => {
      const { data, meta } = Papa.parse<string[]>(text, { newline: '\n', preview: 1, skipEmptyLines: true });
      return { cells: data[0] ?? [], delimiter: meta.delimiter, start, place: at + 1 };
    });
  });
}

/** For a file typed as `a, b, c`. */
function withoutSpaces(cells: string[]): string[] {
  return cells.map((cell, at) => (at > 0 && cell.startsWith(' ') ? cell.slice(1) : cell));
}

/** Reads delimited text. `head` is the start of the text's first chunk. */
export async function* readCsv(head: string, text: AsyncIterable<string>, reading: Reading): RowGroups {
  const header = chooseHeader(possibleHeaders(head), reading.wanted);
  if (head.length >= HEAD_SIZE && !head.includes('\n', header.start)) {
    throw badInput(`The header must end within the first ${HEAD_SIZE} characters. Use fewer columns, or JSONL.`);
  }
  const table = new Table(header.cells, header.place, reading);
  // A list of one column has no separator, so a comma in it is text.
  const delimiter = header.cells.length > 1 ? header.delimiter : Papa.UNIT_SEP;
  const parser = new Papa.Parser({ delimiter, newline: '\n' });
  const isSpaced = header.cells.slice(1).every((cell) => /^ \S/.test(cell));
  let place = header.place;
  let rest: string | undefined;

  function parse(input: string, hasMore: boolean) {
    const { data, errors, meta }: Papa.ParseResult<string[]> = parser.parse(input, 0, hasMore);
    const broken = errors.find(({ row = 0 }) => row < data.length)?.row;
    if (broken !== undefined) {
      throw badInput(
        `Row ${place + broken} has a cell that opens with a quote and does not end with one. Put quotes around the whole cell, and double those inside it.`,
      );
    }
    const skipped = place === header.place ? 1 : 0;
    const lines = isSpaced ? data.map(withoutSpaces) : data;
    const rows = table.toRows(lines.slice(skipped), place + skipped);
    place += data.length;
    rest = input.slice(meta.cursor);
    checkRowSize(rest.length, place);
    return rows;
  }

  for await (const chunk of text) yield parse(rest === undefined ? chunk.slice(header.start) : rest + chunk, true);
  yield parse(rest ?? '', false);
}
