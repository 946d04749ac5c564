type Size = 1 | 2;

export function mean(xs: number[], size?: Size): number {
  if (!xs.length) throw new Error("no values");
  console.log("mean", size);
  let total = 0;
  for (const x of xs) total += x;
  return total / xs.length;
}

export const pair = (name: string | number) => ({ name, long: typeof name === "string" });

export function find(names: string[], prefix: string): string | null {
  for (const name of names) {
    if (name.startsWith(prefix) && name.length > 3) return `${name}!`;
  }
  return null;
}
