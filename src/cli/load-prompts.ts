import { readFile } from 'node:fs/promises';

export async function readPrompts(path: string, _column: string | undefined): Promise<string[]> {
  return new TextDecoder()
    .decode(await readFile(path))
    .split(/\r\n?|\n/)
    .filter((line) => line.trim() !== '');
}
