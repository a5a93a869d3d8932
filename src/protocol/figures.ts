export const count = (value: number): string => value.toLocaleString('en-US');

export function dollars(value: number): string {
  return `$${value >= 1 || value === 0 ? value.toFixed(2) : value.toLocaleString('en-US', { maximumSignificantDigits: 3 })}`;
}
