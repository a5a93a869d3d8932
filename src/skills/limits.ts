const KiB = 2 ** 10;
const MiB = 2 ** 20;

export const SKILL_LIMITS = {
  /** How far below a folder of skills a bundle may lie, and how many folders are searched. */
  searchDepth: 3,
  searchedFolders: 2000,
  /** For one folder of skills. */
  skills: 500,
  totalBytes: 256 * MiB,
  /** Files and folders. */
  bundleEntries: 2000,
  bundleBytes: 32 * MiB,
  /** A file that is read as text, `SKILL.md` among them. */
  textBytes: 4 * MiB,
  frontMatterSize: 16 * KiB,
  /** The format allows 1,024, and published skills overrun that. */
  descriptionSize: 4096,
  /** One result of `read_skill`. */
  pageSize: 64_000,
  /** Scans and copies at once across the fleet, and as many reads. Each holds at most one file open. */
  fileJobs: 8,
} as const;
