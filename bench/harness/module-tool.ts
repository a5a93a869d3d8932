export const NOTE = 'The needle is in here.';

export default function readNote(): string {
  return NOTE;
}
