const WIDTH = 40;

/**
 * Draws on stderr: one bar that grows in a terminal, and a line for each quarter elsewhere.
 * @param {number} total
 * @returns {() => void} Call it once for each item that is done.
 */
export function progressBar(total) {
  let done = 0;
  let drawn = 0;
  return () => {
    const filled = Math.floor((++done / total) * WIDTH);
    if (filled - drawn < (process.stderr.isTTY ? 1 : WIDTH / 4) && done < total) return;
    drawn = filled;
    const end = process.stderr.isTTY && done < total ? '\r' : '\n';
    process.stderr.write(`[${'#'.repeat(filled).padEnd(WIDTH, '.')}] ${done}/${total}${end}`);
  };
}
